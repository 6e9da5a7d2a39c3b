"""The names that APIs give to what they say of their pages.

Each is matched with a key's letters alone, in lower case. Names are made of the same few words in
many orders, so a pattern lists the words, and no name of a subject such as `total_casos` matches.
"""

import re

_ROWS = (
    "(results?|resultados?|records?|rows?|items?|elements|entries|hits?|features|matches|docs"
    "|documents|objects|registros?|itens|linhas|elementos)"
)
_HOW_MANY = "(count|qtde?|qtdade|qt|quantidade|number|numero|num|nb|nr|n)"
_PAGES = "(pages|paginas)"
_FILLER = "(i|de|of|display|size|found|filtered|available|encontrados)"

TOTAL = re.compile(
    rf"({_HOW_MANY}|{_ROWS}|{_FILLER}|odata){{,4}}total({_HOW_MANY}|{_ROWS}|{_FILLER}){{,4}}"
    r"|(odata|records?)count|numbermatched|numfound"
)
# These may count the rows of one page.
COUNT = re.compile(rf"{_ROWS}?count|{_HOW_MANY}(de|of)?{_ROWS}{_FILLER}?")
PAGES = re.compile(
    rf"({_HOW_MANY}|total){{,4}}(de|of)?{_PAGES}(total)?|pagecount|lastpage|ultimapagina"
)
PAGE_SIZE = re.compile(
    rf"limite?|pagesize|maxresults|{_ROWS}?(per|por)(page|pagina)|tamanho(da)?pagina"
)

_PLACE = rf"({_ROWS}|page|pagina|url|uri|link|href|token|cursor|mark(er)?|offset|key|id|set)"
NEXT = re.compile(
    rf"(odata)?{_PLACE}{{,3}}(next|proxim[ao]){_PLACE}{{,3}}|\w*continue|continuation(token)?"
    rf"|lastevaluatedkey|(has|tem|possui|existe)(more|mais|next|proxim[ao]){_PLACE}{{,3}}"
    r"|exceededtransferlimit"
)
# True in one of these says that there is more, and false in one of the next.
MORE = re.compile(rf"(is)?truncated|truncado|more{_ROWS}?")
LAST = re.compile(rf"(is)?last(page)?|ultima(pagina)?|endof{_ROWS}")
GAVE_UP = re.compile("timedout|terminatedearly|(partial|incomplete)results|shardsfailed")
# A block that holds such keys.
BLOCK = re.compile(
    "meta(data|dados)?|pagin(g|ation|acao)|page(r|info)?|info|links?|cursors?|next|view|continue"
    "|results|queryinfo"
)
