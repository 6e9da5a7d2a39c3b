"""The sentences that the source can say, as templates such as `{0} has {1:,} rows.`"""

import ast
import re
from collections.abc import Iterator
from itertools import count, islice, product

# In a text being built, a value stands between these, as its format and its code.
_VALUE = re.compile("\0([^\1]*)\1([^\2]*)\2")
_MARK = "\0[^\2]*\2"
_MOST_WORDINGS = 16
_PROSE = re.compile(r"(?<![\w/.=<-])[A-Za-z][a-z]+[,:]? | [a-z]{2,}(?![\w/=-]|\((?!s\)))")
_PREDICATE = re.compile(r"(is|has|have|are|does|ends|still|spells|said|names) ")
_SQL = re.compile(
    r"\b(SELECT|FROM|WHERE|CREATE|ALTER|INSERT|DELETE|UPDATE|DROP|SET|CASE|COPY|AS|ON|AND|IS)\b"
)
# The arguments of these are never shown on a page.
_UNSEEN = re.compile(
    r"(re|_?log|logger|logging)\.\w+|.*\.(execute|startswith|endswith|split)|print"
)


def templates(source: str) -> Iterator[tuple[str, list[str]]]:
    """Each template, with the code of its values."""
    module = ast.parse(source)
    for text in _texts(module, _constants(module)):
        if not _SQL.search(_VALUE.sub("", text)):
            for sentence in _sentences(text):
                if _PROSE.search(re.sub(f"{_MARK}|`[^`]*`", "0", sentence)):
                    yield _numbered(sentence), [code for _, code in _VALUE.findall(sentence)]


def _texts(node: ast.AST, names: dict[str, ast.expr]) -> Iterator[str]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    if isinstance(node, ast.Call) and _UNSEEN.fullmatch(ast.unparse(node.func)):
        return
    if isinstance(node, ast.Compare):
        return
    if isinstance(node, ast.IfExp) and node in names.values():
        return
    if isinstance(node, ast.FunctionDef):
        names = names | _fragments(node)
    rest = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.expr) and _is_text(node):
        rest = []
        yield from _wordings(node, names, rest)
    for child in rest:
        yield from _texts(child, names)


def _constants(module: ast.Module) -> dict[str, ast.expr]:
    """Those that hold some words, which belong to each sentence that takes them."""
    return {
        node.targets[0].id: node.value
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if isinstance(node.value, ast.Constant) and " " in str(node.value.value)
    }


def _fragments(function: ast.FunctionDef) -> dict[str, ast.expr]:
    """The variables that only choose some words for an f-string, and so belong to its sentence."""
    nodes = list(ast.walk(function))
    inserted = [node.value for node in nodes if isinstance(node, ast.FormattedValue)]
    others = [node.id for node in nodes if isinstance(node, ast.Name) and node not in inserted]
    return {
        name.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.IfExp)
        if isinstance(name := node.targets[0], ast.Name) and others.count(name.id) == 1
        if _is_text(node.value)
    }


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(str()) | ast.JoinedStr() | ast.Call(ast.Name("plural")):
            return True
        case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
            return _is_text(left) or _is_text(right)
    return False


def _wordings(node: ast.expr, names: dict[str, ast.expr], rest: list[ast.AST]) -> list[str]:
    """Each text that the expression can give. What it takes as values is added to `rest`."""

    def joined(*parts: ast.expr) -> list[str]:
        choices = product(*(_wordings(part, names, rest) for part in parts))
        return list(map("".join, islice(choices, _MOST_WORDINGS)))

    match node:
        case ast.Constant(str(text)):
            return [re.sub(r"\{(\w*)\}", "\0\1\\1\2", text)]
        case ast.JoinedStr(parts):
            return joined(*parts)
        case ast.BinOp(left, ast.Add(), right) if _is_text(node):
            return joined(left, right)
        case ast.IfExp(_, left, right) if _is_text(node):
            return joined(left) + joined(right)
        case ast.Name(name) if name in names:
            return joined(names[name])
        case ast.Call(ast.Name("plural"), [number, noun]):
            return [f"{_value(number, ':,')} {each}(s)" for each in joined(noun)]
        case ast.FormattedValue(value, conversion, spec):
            if spec and re.search(r",|\.\d|g", ast.unparse(spec)):
                return [_value(value, ":,")]
            return [_value(value, "!r")] if conversion == ord("r") else joined(value)
    rest.append(node)
    return [_value(node, "")]


def _value(node: ast.expr, kind: str) -> str:
    return f"\0{kind}\1{re.sub(r'[.?] ', ' ', ast.unparse(node))[:40]}\2"


def _sentences(text: str) -> Iterator[str]:
    # A value that touches the end of a sentence is another sentence, or nothing.
    text = re.sub(rf"(?<=[.?])(?:{_MARK})+(?= |$)", "", text)
    text = re.sub("(\0\1[^\2]*)\2\0\1", r"\1 + ", text)
    # These are joined to another text.
    text = re.sub(r"^(?=[,;:]? [a-z(])", "\0\1before\2", text)
    text = re.sub(r"(?<=[a-z,] )$", "\0\1after\2", text)
    text = f"\0\1subject\2 {text}" if _PREDICATE.match(text) else text
    for sentence in re.split(r"(?<=[.?])\s+|\n", text):
        # A subject or a sentence in front, and a cause behind, are translated apart.
        sentence = re.sub(rf"^(?:{_MARK})?[:;.] |^{_MARK} (?=[A-Z`])", "", sentence.strip())
        yield re.sub(rf"( .*):(?: {_MARK}\.?)?$", r"\1", sentence)


def _numbered(sentence: str) -> str:
    numbers = count()
    return _VALUE.sub(lambda value: f"{{{next(numbers)}{value[1]}}}", sentence)
