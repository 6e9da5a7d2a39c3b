"""A paged JSON API on loopback, in the styles that real ones have."""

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
