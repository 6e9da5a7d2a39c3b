"""A paged JSON API on loopback, in the styles that real ones have."""

import json

from tests.support.origins.portals import Answer, Site


class PagedApi(Site):
    """Serves `rows` at any path, at most `cap` to a page, by `offset` or by `page`.

    `wrap(rows, start, next_url)` makes the reply. `offset_counts_pages` is how DEMAS behaves.
    """

    def __init__(self, count=95, cap=20):
        super().__init__()
        self.rows = [{"id": number, "city": "Maceió"} for number in range(count)]
        self.cap = cap
        self.first_page = 1
        self.offset_counts_pages = False
        self.wrap = lambda rows, start, next_url: {"estabelecimentos": rows}

    def asked(self, name="offset"):
        return [int(request.query.get(name, 0)) for request in self.requests]

    def route(self, request):
        limit = int(request.query.get("limit", self.cap))
        size, start = min(limit, self.cap), int(request.query.get("offset", 0))
        if "page" in request.query:
            start = max(int(request.query["page"]) - self.first_page, 0) * size
        elif self.offset_counts_pages:
            start *= limit
        has_more = start + size < len(self.rows)
        next_url = f"{self.url}{request.path}?offset={start + size}" if has_more else None
        reply = self.wrap(self.rows[start : start + size], start, next_url)
        return reply if isinstance(reply, Answer) else Answer(200, reply)


class SearchApi(Site):
    """Elasticsearch's scroll and `search_after`, over rows whose `day` ties.

    It refuses a request that has any of the words in `forbids`.
    """

    def __init__(self, count=95):
        super().__init__()
        self.rows = [{"_id": f"{n:04}", "_source": {"day": n // 30}} for n in range(count)]
        self.scrolls, self.forbids = {}, []

    def route(self, request):
        body = json.loads(request.body or "{}")
        if any(word in repr(request) for word in self.forbids):
            return Answer(403, {"error": "forbidden"})
        if request.method == "DELETE":
            return Answer(200, {"freed": bool(self.scrolls.pop(body["scroll_id"][0], None))})
        if "scroll" in request.query:
            body["scroll_id"] = f"s{len(self.requests)}"
            self.scrolls[body["scroll_id"]] = list(self.rows), body["size"]
        reply = {"timed_out": False, "_shards": {"total": 3, "failed": 0}}
        if "scroll_id" not in body:
            hits = self._sorted(body)
        elif scroll := self.scrolls.get(body["scroll_id"]):
            (left, size), reply["_scroll_id"] = scroll, body["scroll_id"]
            hits, left[:size] = left[:size], []
        else:
            return Answer(404, {"error": "search_context_missing_exception"})
        total = {"value": len(self.rows), "relation": "eq"}
        return Answer(200, reply | {"hits": {"total": total, "hits": hits}})

    def _sorted(self, body):
        names = [key if isinstance(key, str) else next(iter(key)) for key in body["sort"]]
        hits = [
            row | {"sort": [(row | row["_source"]).get(name, 0) for name in names]}
            for row in self.rows
        ]
        later = [hit for hit in hits if hit["sort"] > body.get("search_after", [])]
        return sorted(later, key=lambda hit: hit["sort"])[: body["size"]]
