"""What a cell's text says by itself, whatever its column."""

import re
from collections.abc import Sequence

from ingest.core.text import fold

Row = Sequence[str]
NumberedRow = tuple[int, Row]

_MAX_KEY = 200
NUMERIC = re.compile(r"[-+(\u2212]?(R?\$ ?)?\d[\d.,/:\-T \xa0\u202f]*([eE][-+]\d+)?[%)Z]?")
PERIOD = re.compile(r"(\d\d?[/.-])?(19|20)\d\d([/.-]?[01]\d)?")
# What stands for a number that is missing or withheld.
MISSING = re.compile(
    r"(?i)[\W_]*|x|#[A-Z/0_]+[!?]?|[<>≤≥]=? ?[\d.,]+|[ns][/.]?[adi]\.?|nan|null|nil|none|nulo|\\n"
    r"|(sem|n[aã]o|not?|em) .{1,20}|(ign|sigil|indisp|desconh|unkn|miss|suprim|suppr)\w*\.?"
)
SOURCE_NOTE = re.compile(
    r"(?i)(fontes?|sources?|fuentes?|not[ae]s?|legendas?|elabora\w+)\b[^:]{0,12}:"
)
BARE_LABEL = re.compile(r"(?i)(fontes?|sources?|fuentes?|not[ae]s?|legendas?|obs\w*\.?) ?:")
LEGEND = re.compile(r"(?i)(legendas?|legend|leyenda|notas|notes|sinais convencionais) ?:?")
MARKED_NOTE = re.compile(r"(?i)obs\w*\.?:|[*#]+ ?\w+ \w|\(\d\) ?\w|```|\(\d+ (rows?|linhas?)")
# When a report was made, or its page.
STAMP = re.compile(
    r"(?i)((emiti|gera|atualiza|extra[ií]|exporta|consulta|acessa)d[oa]s?|impresso|updated|generated"
    r"|exported|printed|downloaded|retrieved) (em|até|on|at|por|by|from)\b"
    r"|(p[aá]g(ina|\.)|page) \d|(data d[ae] )?(emiss|atualiza[cç]|extra[cç])[aã]o:"
    r"|\d+ (rows?|linhas?|registros?)(\(s\))? (selec|affec|afeta|encontra|exporta|retorna)"
    r"|(showing|exibindo|mostrando) (de )?\d"
)
_CAVEAT = re.compile(
    r"(?i)(dados|data (as of|are|is|subject)|valores em|values in|inclui|exclui|end of) \w"
    r"|fim d[oa] (arquivo|relat)"
)
TOTAL = re.compile(r"(?i)[\W_]*(grand |sub[- ]?)?(tota(l|is|ls|les)|t o t a l)\b|.+ total:?$")
ONLY_TOTAL = re.compile(r"(?i)[\W_]*(sub[- ]?)?(tota(l|is|ls|les)|t o t a l)[\W_]*")
BRAZIL = re.compile(r"(?i)[\W\d]*bra[sz]il|br")
_RULE = re.compile(r"[-=_+:| ]{2,}")
COMMON_NAME = re.compile(
    r"(uf|id|ano|mes|data|nome|estado|cidade|municipio|regiao|cod(igo|\.)?|year|date|name|state"
    r"|city|code|region)\b"
)
_IDENTIFIER = re.compile(r"#?[a-z][a-z\d_.+]*|[A-Za-z][A-Za-z\d]*_\w+")


def filled(row: Row) -> list[str]:
    return [*filter(None, row)]


def is_value(cell: str) -> bool:
    """A number or a date. Years and months do not count, as they often head columns."""
    return bool(NUMERIC.fullmatch(cell)) and not PERIOD.fullmatch(cell)


def has_numbers(row: Row) -> bool:
    return any(map(NUMERIC.fullmatch, row))


def could_be_header(row: Row) -> bool:
    return not any(map(is_value, row))


def is_rule(row: Row) -> bool:
    """A line of dashes, as database clients draw under the header."""
    cells = filled(row)
    return all(map(_RULE.fullmatch, cells)) and max(map(len, cells), default=0) > 2


def are_identifiers(row: Row) -> bool:
    """Whether the cells are written as programs name things: `casos`, `NU_IDADE`."""
    return all(map(_IDENTIFIER.fullmatch, filled(row)))


def name_key(cell: str) -> str:
    """Files that were joined keep their byte-order marks, and each has its own spelling."""
    return fold(cell[:_MAX_KEY].strip('\ufeff" '))


def is_sentence(text: str) -> bool:
    words = len(text.split(maxsplit=7))
    return words >= 7 or (words >= 3 and text.endswith((".", "!", ":")))


def reads_as_note(text: str) -> bool:
    is_marked = MARKED_NOTE.match(text) or STAMP.match(text) or _CAVEAT.match(text)
    # A name may be as long as a sentence, but has capitals.
    words = text[:_MAX_KEY].split()
    is_running = 2 * sum(word.islower() for word in words) > len(words)
    return bool(is_marked) or ": " in text or (is_running and is_sentence(text))


def is_prose(lines: Sequence[str]) -> bool:
    """Whether lines that have one cell each are a text, and not a column."""
    if not lines:
        return False
    if len(lines) == 1:
        return len(lines[0].split()) > 1
    named = len(lines[0].split()) == 1 and len(lines) > 3
    return is_sentence(lines[0]) or (not named and 2 * sum(map(is_sentence, lines)) >= len(lines))
