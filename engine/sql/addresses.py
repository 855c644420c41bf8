"""Functions for IP addresses and networks, written out in SQL. DuckDB's own need an extension.

An address is a uhugeint, and an IPv4 address has the number of its IPv6 form, ::ffff:a.b.c.d.
Text that is no address gives null. A network that is written in the SQL is checked at once.
"""

import ipaddress

from engine.errors import Invalid
from engine.sql import syntax
from engine.sql.syntax import Node


def _let(variable: str, value: str, body: str) -> str:
    return f"list_transform([{value}], lambda {variable}: {body})[1]"


def _wide(number: int) -> str:
    return f"CAST('{number}' AS UHUGEINT)"


_MAPPED = 0xFFFF << 32
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_V4, _GROUP = rf"{_OCTET}(\.{_OCTET}){{3}}", "[0-9a-fA-F]{1,4}"
_V6 = f"{_GROUP}(:{_GROUP}){{7}}|({_GROUP}(:{_GROUP})*)?::({_GROUP}(:{_GROUP})*)?"


def _v4(text: str) -> str:
    octets = (
        f"TRY_CAST(split_part({text}, '.', {n + 1}) AS BIGINT) * {256 ** (3 - n)}" for n in range(4)
    )
    return f"CAST({' + '.join(octets)} AS UHUGEINT)"


def _v6(text: str) -> str:
    """Of text that is all hexadecimal groups."""
    count = "len(regexp_extract_all(__six, '[^:]+'))"
    filled = f"replace(__six, '::', ':' || repeat('0:', greatest(8 - {count}, 1)))"
    number = "CAST(TRY_CAST('0x' || __hex AS INTEGER) AS UHUGEINT)"
    groups = f"list_transform(regexp_extract_all({filled}, '[^:]+'), lambda __hex: {number})"
    total = f"list_reduce(__groups, lambda __sum, __next: __sum * {_wide(65536)} + __next)"
    whole = _let("__groups", groups, f"CASE WHEN len(__groups) = 8 THEN {total} END")
    return _let("__six", text, f"CASE WHEN regexp_full_match(__six, '{_V6}') THEN {whole} END")


def _number(text: str) -> str:
    ending = f"regexp_extract(__text, ':({_V4})$', 1)"
    hexadecimal = f"regexp_replace(__text, ':{_V4}$', ':0:0')"
    return _let(
        "__text",
        f"trim(CAST({text} AS VARCHAR))",
        f"CASE WHEN regexp_full_match(__text, '{_V4}') THEN {_wide(_MAPPED)} + {_v4('__text')} "
        f"ELSE {_v6(hexadecimal)} + coalesce({_v4(ending)}, {_wide(0)}) END",
    )


def _host_mask(width: str, bits: str) -> str:
    """All ones in the bits after a prefix."""
    return (
        f"CASE WHEN {bits} = {width} THEN {_wide(0)} WHEN {bits} BETWEEN 0 AND {width} "
        f"THEN {_wide(2**128 - 1)} >> CAST(128 - {width} + {bits} AS UHUGEINT) END"
    )


def _end(network: str, operator: str) -> str:
    width = "if(contains(__net, ':'), 128, 32)"
    length = r"TRY_CAST(regexp_extract(__net, '^[^/]*/(\d{1,3})$', 1) AS INTEGER)"
    mask = _host_mask(width, f"if(contains(__net, '/'), {length}, {width})")
    address = _number("split_part(__net, '/', 1)")
    return _let("__net", f"trim(CAST({network} AS VARCHAR))", f"{address} {operator}({mask})")


def _is_v4(number: str) -> str:
    return f"{number} >> {_wide(32)} = {_wide(0xFFFF)}"


def _text(number: str) -> str:
    def parts(bits: int, count: int) -> list[str]:
        shifts = (bits * n for n in reversed(range(count)))
        return [f"CAST((__n >> {_wide(s)}) & {_wide(2**bits - 1)} AS INTEGER)" for s in shifts]

    groups = " || ':' || ".join(f"lower(to_hex({part}))" for part in parts(16, 8))
    # The first of the longest runs of zeros is left out.
    runs = " ".join(
        f"WHEN contains(__long, '{run}') THEN regexp_replace(__long, '{run}', '::')"
        for run in (":" + "0:" * length for length in range(8, 1, -1))
    )
    short = rf"regexp_replace(CASE {runs} ELSE __long END, '^:([^:])|([^:]):$', '\1\2', 'g')"
    v4, v6 = " || '.' || ".join(parts(8, 4)), _let("__long", f"':' || {groups} || ':'", short)
    return _let("__n", f"CAST({number} AS UHUGEINT)", f"if({_is_v4('__n')}, {v4}, {v6})")


def _network() -> str:
    width = f"if({_is_v4('__pair.n')}, 32, 128)"
    first = f"__pair.n & ~({_host_mask(width, '__pair.bits')})"
    pair = f"{{n: {_number('$a')}, bits: CAST($b AS INTEGER)}}"
    return _let("__pair", pair, f"{_text(first)} || '/' || __pair.bits")


def _within() -> str:
    """One BETWEEN, so that a join on it is one by ranges.

    What it compares is text that starts with the version, which keeps IPv4 out of ::/0.
    """

    def key(number: str, version_of: str) -> str:
        return f"if({_is_v4(version_of)}, '4', '6') || lpad(hex({number}), 32, '0')"

    address = _let("__address", "ip_number($a)", key("__address", "__address"))
    first, last = (key(f"{end}($b)", "ip_first($b)") for end in ("ip_first", "ip_last"))
    return f"{address} BETWEEN {first} AND {last}"


#: By name: the arguments, and the SQL with $a and $b for them.
FUNCTIONS = {
    "ip_number": (("address",), _number("$a")),
    "ip_text": (("number",), _text("$a")),
    "ip_version": (("address",), f"6 - 2 * CAST({_is_v4(_number('$a'))} AS INTEGER)"),
    "ip_first": (("network",), _end("$a", "& ~")),
    "ip_last": (("network",), _end("$a", "| ")),
    "ip_network": (("address", "bits"), _network()),
    "ip_in": (("address", "network"), _within()),
}


def expanded(tree: Node) -> Node:
    result: Node = syntax.rewrite_upwards(tree, _expanded)
    return result


def _expanded(call: Node) -> Node | None:
    function, arguments = syntax.function_name(call), syntax.arguments(call)
    if function not in FUNCTIONS:
        return None
    parameters, template = FUNCTIONS[function]
    if len(arguments) != len(parameters):
        raise Invalid(f"write {function}({', '.join(parameters)}).")
    # A parameter's value stands in a cast.
    first = arguments[0]
    text = syntax.text_literal(first["child"] if first["class"] == "CAST" else first)
    if parameters == ("network",) and text is not None:
        return syntax.parse(_wide(_ends(text)[function == "ip_last"]))
    filled = syntax.fill(template, **dict(zip("ab", arguments, strict=False)))
    return expanded(filled) if function == "ip_in" else filled


def _ends(text: str) -> tuple[int, int]:
    try:
        network = ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise Invalid(
            f'"{text}" is not a network. Write one such as 10.0.0.0/8 or 2001:db8::/32.'
        ) from None
    offset = _MAPPED if network.version == 4 else 0
    return offset + int(network[0]), offset + int(network[-1])
