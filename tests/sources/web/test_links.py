import re

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.settings import Settings
from ingest.sources.base import NothingListedError
from ingest.sources.registry import parse_source, relist
from tests.sources.support import list_units, names, stored, taken
from tests.support.origins.http import Fault, HttpOrigin
from tests.support.origins.portals import Site, page


@pytest.fixture
def site():
    with Site() as site:
        yield site


def source_of(site, body, glob="#*.csv", encoding="utf-8"):
    content = f"<!DOCTYPE html><html><body>{body}</body></html>".encode(encoding)
    return parse_source(f"links+{site.put('/data/page.html', content)}{glob}")


def units_of(source, client):
    return list(source.units(client, Settings(), False))


def anchors(*links):
    return "".join(f'<a href="{link}">Baixar</a>' for link in links)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_links_are_read_as_a_browser_reads_them(site, client, encoding):
    body = """
        <base href="/files/"><A class=x HREF=a.CSV>a</A> <a href=' São Paulo.csv#top '>b</a>
        <a href="S%C3%A3o%20Paulo.csv">again</a> <a href="//cdn.test/c.csv?x=1&amp;y=2&section=3">
        <!-- <a href="comment.csv"> --><script>'<a href="script.csv">'</script>
        <a data-href="no.csv" href="other.pdf">no.csv</a> <a href="mailto:x@y.csv">
        <a href="get?file=dir/d.csv"><a href="e.csv/view"><a href="f.csv/@@download/file">
    """
    units = units_of(source_of(site, body, encoding=encoding), client)
    assert {unit.files[0].name: unit.files[0].url.removeprefix(site.url) for unit in units} == {
        "a.CSV": "/files/a.CSV",
        "São Paulo.csv": "/files/São Paulo.csv",
        "c.csv": "http://cdn.test/c.csv?x=1&y=2&section=3",
        "d.csv": "/files/get?file=dir/d.csv",
        "e.csv": "/files/e.csv",
        "f.csv": "/files/f.csv/@@download/file",
    }
    assert {unit.dataset.partition("/")[2] for unit in units} == {"data-page"}


def test_with_no_glob_it_takes_data_files_and_one_of_each_set_of_twins(site, client):
    source = source_of(site, anchors("/", "about", "a.pdf", "a.csv", "a.json", "b.zip"), glob="")
    units = units_of(source, client)
    assert (names(units), names(taken(units))) == (["a.csv", "a.json", "b.zip"], ["a.csv", "b.zip"])


def test_files_of_one_name_get_their_folder_s_name(site, client):
    units = units_of(source_of(site, anchors("2023/a.csv", "2024/a.csv")), client)
    assert [unit.name for unit in units] == ["2023-a", "2024-a"]


def test_a_link_reaches_no_disk_and_stores_no_secret(site, client):
    links = ["file:///data/a.csv", "s3://b/a.csv", "http://u:s3cr3t@h/a.csv", "b.csv?sig=s3cr3t"]
    units = units_of(source_of(site, anchors(*links)), client)
    assert names(taken(units)) == ["b.csv"]
    assert all(unit.error for unit in units[:3])
    assert "s3cr3t" not in repr(units)
    assert units[3].files[0].download_url.endswith("s3cr3t")


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [(anchors("a.zip"), PermanentError, "has a.zip"), ("Back soon", TransientError, "maintenance")],
)
def test_a_page_with_no_match_is_an_error(site, client, body, error, message):
    with pytest.raises(error, match=message) as raised:
        units_of(source_of(site, body), client)
    assert not isinstance(raised.value, NothingListedError)


def test_a_cut_page_is_not_taken_for_a_shorter_one(client, tmp_path):
    body = f"<html><body>{anchors('a.csv', 'b.csv')}</body></html>".encode()
    with HttpOrigin(tmp_path) as origin:
        origin.always("/p", Fault(body=body, cut=body.index(b"b.csv"), framing="proxied"))
        with pytest.raises(TransientError, match="cut short"):
            list_units(f"links+{origin.url}/p#*.csv", client)


@pytest.mark.parametrize(
    "pager",
    [
        '<a rel="next" href="?p={next}">more</a>',
        '<link rel="next" href="/list/page/{next}/">',
        '<a href="?b_start:int={next}"><span>Próximo</span> »</a>',
        '<a href="/list-{next}.html" aria-label="Next page"><i></i></a>',
        '<a href="?pagina=1">1</a> <a href="?pagina=2">2</a> <a href="?pagina=3">3</a>',
    ],
)
def test_every_page_of_a_list_is_read_or_none(site, client, pager):
    def serve(request):
        number = int(next(iter(re.findall(r"\d", f"{request.path}{request.query}")), 1))
        links = anchors(f"/files/{number}.csv") + pager.format(next=number % 3 + 1)
        return broken if number == 3 and broken else page(links)

    site.intercept, broken = serve, None
    units = list_units(f"links+{site.url}/list", client)
    assert (names(units), units[0].findings) == (["1.csv", "2.csv", "3.csv"], ())
    for broken in (page("Not found", 404), page("Back soon")):  # noqa: B007 (`serve` reads it)
        with pytest.raises(TransientError, match="a page of the list"):
            list_units(f"links+{site.url}/list", client)


@pytest.mark.parametrize(
    ("markup", "found"),
    [
        ('<li class="pager-next"><a href="?page=2"><svg></svg></a></li>', 2),
        ('<a href="?page=2"><img alt="Próxima" src="n.png"></a>', 2),
        ('<button data-url="?page=2">Carregar mais</button>', 2),
        ('<a href="?page=2">Ver mais</a>', 2),
        ('<a href="?id=2">Ver mais</a>', 1),
    ],
)
def test_the_way_to_the_next_page_has_many_looks(site, client, markup, found):
    site.intercept = lambda request: page(
        anchors("b.csv") if request.query else anchors("a.csv") + markup
    )
    assert len(list_units(f"links+{site.url}/list", client)) == found


def test_pages_that_only_a_form_turns_are_a_doubt(site, client):
    turn = """<a href="javascript:__doPostBack('grid','Page$2')">2</a>"""
    [unit] = units_of(source_of(site, anchors("a.csv") + turn), client)
    assert [each.code for each in unit.findings] == ["listing-incomplete"]


def test_a_next_page_that_may_be_another_article_is_a_doubt(site, client):
    source = source_of(site, anchors("a.csv") + '<a rel="next" href="/news/dengue">Dengue</a>')
    [unit] = units_of(source, client)
    assert ([each.code for each in unit.findings], len(site.requests)) == (
        ["listing-incomplete"],
        1,
    )


def test_the_page_s_own_key_is_sent_again_when_a_unit_is_relisted(site, client):
    site.intercept = lambda request: page(anchors("a.csv"), 200 if request.query["senha"] else 403)
    [unit] = list_units(f"links+{site.url}/list?senha=s3cr3t", client)
    assert relist(unit, client, Settings(), False) == unit
    assert ("s3cr3t" in repr(unit), len(site.saw("s3cr3t"))) == (False, 2)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("a.csv?v=1", "a.csv?v=2", True),
        ("a.csv", "A.CSV", True),
        ("a.csv?year=2023", "a.csv?year=2024", False),
        ("2023/a.csv", "2024/a.csv", False),
    ],
)
def test_a_new_release_of_a_link_continues_its_unit(site, client, old, new, is_same):
    [before] = units_of(source_of(site, anchors(old)), client)
    source = source_of(site, anchors(new))
    [after] = units_of(source, client)
    assert source.stored_id(after, stored(before)) == (before.id if is_same else None)
