"""Telling a dictionary or a page of notes from the data beside it."""

import re
from collections.abc import Sequence

import pyarrow.parquet as pq

from ingest.formats.aside.written import Written
from ingest.formats.names import words

_DICTIONARY = re.compile(
    r"\b(dicionarios?|diccionario|dictionary|code ?book|glossario|glossary|leia ?me|read ?me)\b"
)
_WITH_DATA = re.compile(r"\b(e|com|sem|and|with)\b")
# Data has these names too: `notas` are also grades and invoices.
_MAYBE_DICTIONARY = re.compile(
    r"\b(meta ?dados|meta ?data|lay ?out|leiaute|variaveis|variables|campos|fields|schema|dic|dict"
    r"|estrutura|documentacao|descricao|legenda)\b"
)
_MAYBE_NOTES = re.compile(
    r"(notas?|notes?|observacoes|legenda|legend|fontes?|sobre|about|capa|indice|sumario|contents"
    r"|metodologia|instrucoes|apresentacao|informacoes|info|meta ?dados|meta ?data)"
    r"( (e|and|de|da|do|tabela|fontes?|tecnicas?|explicativas?|metodologicas?|gerais|\d+))*"
)
_FIELD = re.compile(r"\b(variave(l|is)|variables?|campos?|fields?|colunas?|columns?|atributo)\b")
_MEANING = re.compile(
    r"\b(descricao|description|significado|definicao|definition|rotulo|label|tipo|type|tamanho)\b"
)
_QUANTITY = re.compile(r"\W*\d[\d\W]*")
_MOST_ROWS, _MOST_COLUMNS = 20_000, 30
_MOST_NOTES, _WIDEST_NOTES = 200, 4
_SENTENCE_WORDS = 3


def kind_of_documentation(one: Written, tables: Sequence[Written]) -> str | None:
    """A name that only documentation has is enough. Any other sign needs a second."""
    name, heading = _spoken(*one.label), _spoken(*one.columns.values())
    if one.table.rows > _MOST_ROWS or len(one.columns) > _MOST_COLUMNS:
        return None
    if _is_called_dictionary(one):
        is_data_too = any(
            not _is_called_dictionary(other) and other.columns == one.columns for other in tables
        )
        return None if is_data_too else "a dictionary"
    is_named = bool(_MAYBE_DICTIONARY.search(name) or _DICTIONARY.search(_spoken(*one.label[-1:])))
    is_headed = bool(_FIELD.search(heading) and _MEANING.search(heading))
    if is_named and is_headed:
        return "a dictionary"
    if (is_named or is_headed) and _names_columns(_texts(one), one, tables):
        return "a dictionary"
    may_be_notes = one.table.rows <= _MOST_NOTES and len(one.columns) <= _WIDEST_NOTES
    if may_be_notes and _MAYBE_NOTES.fullmatch(_spoken(*one.label[-1:])) and _is_wordy(_texts(one)):
        return "a page of notes"
    return None


def _is_called_dictionary(one: Written) -> bool:
    """A folder named `dados_e_dicionario` holds both."""
    steps = map(_spoken, "/".join(one.label).split("/"))
    return any(_DICTIONARY.search(step) and not _WITH_DATA.search(step) for step in steps)


def _spoken(*names: str) -> str:
    return " ".join(words(" ".join(names)))


def _texts(one: Written) -> list[list[str]]:
    """The values of each column."""
    with pq.ParquetFile(one.path) as file:
        columns = file.read(list(one.columns.values()), use_threads=False).to_pydict()
    return [[str(value) for value in values if value is not None] for values in columns.values()]


def _names_columns(columns: list[list[str]], one: Written, tables: Sequence[Written]) -> bool:
    """Whether a column lists, about once each, most of the columns of another table."""
    for values in columns:
        listed = {"".join(words(value)) for value in values}
        for other in tables if 2 * len(listed) > len(values) else ():
            named = len(listed & other.columns.keys())
            if other is not one and named > 1 and 2 * named >= len(other.columns):
                return True
    return False


def _is_wordy(columns: list[list[str]]) -> bool:
    cells = [cell for values in columns for cell in values]
    quantities = sum(bool(_QUANTITY.fullmatch(cell)) for cell in cells)
    has_sentence = any(len(cell.split()) >= _SENTENCE_WORDS for cell in cells)
    is_sparse = not cells or len(cells) < max(map(len, columns)) * len(columns)
    return 5 * quantities <= len(cells) and (has_sentence or is_sparse)
