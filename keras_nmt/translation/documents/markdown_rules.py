"""Linear-time replacements for the markdown-it block rules that are quadratic."""

from itertools import filterfalse, islice, takewhile

from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.rules_block.table import escapedSplit, getLine, table
from mdit_py_plugins.dollarmath.index import math_block_dollar

_MAX_LAZY_LINES = 50
_parse_dollar_block = math_block_dollar(allow_blank_lines=False)


def parse_blockquote(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """The blockquote rule, looking ahead over at most _MAX_LAZY_LINES continuation lines without `>`.

    The built-in rule scans to the next blank line, even if the quote ends at the first such line. A quote that has
    more of them ends at the limit, and its remaining lines start a new block.
    """

    def is_quoted(line: int) -> bool:
        return state.src.startswith(">", state.bMarks[line] + state.tShift[line])

    def is_continuation(line: int) -> bool:
        return not state.isEmpty(line) and (is_quoted(line) or not _starts_block(state, line, end_line, "blockquote"))

    if not silent and is_quoted(start_line):
        lines = takewhile(is_continuation, range(start_line + 1, end_line))
        end_line = next(islice(filterfalse(is_quoted, lines), _MAX_LAZY_LINES, None), end_line)
    return blockquote(state, start_line, end_line, silent)


def parse_math_block(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """The `$$` rule, without repeating a failed search for the closing `$$` over the same lines."""
    first_line = getLine(state, start_line)
    is_multiline = first_line.startswith("$$") and "$$" not in first_line[2:] and not state.is_code_block(start_line)
    if is_multiline and start_line < state.env.get("math_search_end", 0):
        return False
    matched = _parse_dollar_block(state, start_line, end_line, silent)
    if is_multiline and not matched:
        state.env["math_search_end"] = next(filter(state.isEmpty, range(start_line, end_line)), end_line)
    return matched


def parse_table(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Emit an `inline` token for each cell in the source. The built-in rule pads rows to the header's width."""
    is_table = table(state, start_line, end_line, silent=True)
    if silent or not is_table:
        return is_table
    header = _split_row(state, start_line)
    _push_cells(state, start_line, header)
    line = start_line + 2  # after the delimiter row
    while line < end_line and _is_table_row(state, line, end_line):
        _push_cells(state, line, _split_row(state, line)[: len(header)])  # excess cells are not rendered
        line += 1
    state.line = line
    return True


def _is_table_row(state: StateBlock, line: int, end_line: int) -> bool:
    if state.sCount[line] < state.blkIndent or state.is_code_block(line) or not getLine(state, line).strip():
        return False
    return not _starts_block(state, line, end_line, "table")


def _starts_block(state: StateBlock, line: int, end_line: int, parent_type: str) -> bool:
    """Whether `line` starts a block that terminates a table or a blockquote."""
    previous_type, state.parentType = state.parentType, parent_type
    matched = any(rule(state, line, end_line, True) for rule in state.md.block.ruler.getRules("blockquote"))
    state.parentType = previous_type
    return matched


def _split_row(state: StateBlock, line: int) -> list[str]:
    cells = escapedSplit(getLine(state, line).strip())
    cells = cells if cells[0] else cells[1:]  # the outer pipes are optional
    return cells[:-1] if cells and not cells[-1] else cells


def _push_cells(state: StateBlock, line: int, cells: list[str]) -> None:
    for content in filter(None, map(str.strip, cells)):
        token = state.push("inline", "td", 0)
        token.map, token.content = [line, line + 1], content
