"""Pivots, rollups, samples, computed keys and the other steps that change the rows' shape."""

import ipaddress
import random
from datetime import date

import pytest
import Stemmer

from engine import WorkflowError
from engine.design import preview
from engine.inputs import Location
from engine.steps.lowering.stopword_lists import stop_words
from engine.workflow.text import parse

SALES = "account,month,amount\na,10,0.1\na,10,0.2\na,9,1\nb,9,2\n,9,4\nb,,8\n"
PIVOT = "pivot: {by: [account], across: month, value: sum(amount)"


def workflow(chains, inputs=("t",), **job):
    jobs = {
        f"j{n}": {
            "from": "t",
            "steps": [
                *parse(f"s: [{chain}]")["s"],
                {"output": {"name": f"j{n}", "format": "parquet"}},
            ],
        }
        | job
        for n, chain in enumerate(chains)
    }
    return {"inputs": {name: f"{name}.csv" for name in inputs}, "jobs": jobs}


def expect(run, cases, files, **options):
    """Runs each chain as a job, and compares its columns and rows."""
    inputs = [file.removesuffix(".csv") for file in files]
    result = run(workflow(cases, inputs, **options.pop("job", {})), files, **options)
    for number, (chain, (columns, *rows)) in enumerate(cases.items()):
        assert sorted(result.rows(f"j{number}"), key=repr) == sorted(rows, key=repr), chain
        assert " ".join(result.outputs()[f"j{number}"]["columns"]) == columns, chain


@pytest.mark.parametrize(
    "options", [{"combine": False}, {"split_size": 12, "job": {"reducers": 2}}]
)
def test_shapes(run, options):
    cases = {
        f"{PIVOT}}}, sort: account": [
            "account 9 10 null",
            ("a", 1.0, 0.3, None), ("b", 2.0, None, 8.0), (None, 4.0, None, None),
        ],
        "pivot: {across: account, value: count(*), columns: [b, x], others: rest}": [
            "b x rest", (2, 0, 4),
        ],
        f"{PIVOT}, columns: [9, 10, null]}}, unpivot: {{keep: account}}, filter: value < 2": [
            "account name value", ("a", "9", 1.0), ("a", "10", 0.3),
        ],
        "aggregate: {by: [account, month], rollup: true, values: {s: sum(amount), "
        "g: 'grouping(account, month)'}}, filter: g > 0 or account = 'b'": [
            "account month s g", ("b", 9, 2.0, 0), ("b", None, 8.0, 0), ("a", None, 1.3, 1),
            ("b", None, 10.0, 1), (None, None, 4.0, 1), (None, None, 15.3, 3),
        ],
        "filter: 'false', aggregate: {by: [account], rollup: true, values: {n: count(*)}}": [
            "account n", (None, 0),
        ],
        "aggregate: {by: {month: month > 9}, values: {last: max(month)}}": [
            "month last", (True, 10), (False, 9), (None, None),
        ],
        "top: {n: 1, by: {big: amount > 1}, order: amount}, drop: [month], rename: {amount: x}": [
            "account x big", ("a", 0.1, False), ("b", 2.0, True),
        ],
        "distinct: {by: {amount: amount > 1}}, rename: {account: month, month: account}": [
            "month account amount", ("a", 10, 0.1), ("b", 9, 2.0),
        ],
        "top: {n: 1}, select: {line: \"'b a'\", l: '[7, 8]'}, tokenize: {position: at}, "
        "explode: {column: l, position: n}, filter: n = 2": [
            "word at l n", ("b", 1, 8, 2), ("a", 2, 8, 2),
        ],
    }  # fmt: skip
    expect(run, cases, {"t.csv": SALES}, **dict(options))


def test_a_pivot_drops_no_value_and_previews_what_it_finds(run):
    document = workflow(
        [f"{PIVOT}, columns: [9, null]}}", "pivot: {across: account, value: count(*)}"]
    )
    result = run(document, {"t.csv": "account,month,amount\na,10,1\nA,9,1\nnull,9,1\n,9,1\n"})
    assert 'month is "10", which is not in columns' in result.errors()["j0"]
    shown = preview(document, {"t": Location(str(run.folder / "t.csv"))}, "j1", 0)["out"]
    columns = list(result.outputs()["j1"]["columns"])
    assert [column["name"] for column in shown["columns"]] == columns
    assert columns[:2] == ["A", "a_2"] and sum(result.rows("j1")[0]) == 4


def test_a_sample_is_fair_to_equal_rows_and_the_same_at_any_split_size(run):
    files = {"t.csv": "k,v\n" + "".join(f"{n % 2},{n % 50}\n" for n in range(4000))}
    chains = [
        "select: [k], sample: 10%", "sample: {n: 7, seed: 1}", "sample: {n: 7, seed: 2}",
        "sample: {share: 50%, by: [v]}", "sample: 100%", "sample: {n: 7, seed: 1}, select: [v]",
    ]  # fmt: skip
    whole, divided = (
        run(workflow(chains), files),
        run(workflow(chains, reducers=3), split_size=5000),
    )
    assert whole.everything() == divided.everything()
    assert 150 < whole.rows("j0").count((0,)) < 250 and 150 < whole.rows("j0").count((1,)) < 250
    assert len(whole.rows("j1")) == 7 and whole.rows("j1") != whole.rows("j2")
    assert (
        len(whole.rows("j3")) == 80 * len(set(whole.rows("j3"))) and len(whole.rows("j4")) == 4000
    )
    assert sorted(whole.rows("j5")) == sorted((v,) for _, v in whole.rows("j1"))


@pytest.mark.parametrize("job", [{}, {"reducers": 2}])
def test_joins_by_time_and_by_condition(run, job):
    files = {
        "t.csv": "id,currency,day\n1,eur,2026-01-05\n2,eur,2026-01-01\n3,usd,2026-01-20\n4,eur,\n",
        "r.csv": "currency,rate_day,rate\neur,2026-01-05,9\neur,2026-01-05,2\neur,2026-01-02,1\n"
        "usd,2026-01-02,3\nusd,,4\n",
    }
    as_of = "join: {with: r, how: asof, by: [currency], at: {day: rate_day}"
    cases = {
        f"{as_of}}}, drop: [currency, day]": [
            "id rate_day rate", (1, date(2026, 1, 5), 2), (2, None, None), (3, date(2026, 1, 2), 3),
            (4, None, None),
        ],
        f"{as_of}, within: 17 days}}, select: [rate]": ["rate", (2,), (None,), (None,), (None,)],
        f"{as_of}, within: 18}}, select: [rate]": ["rate", (2,), (3,), (None,), (None,)],
        "join: {with: r, prefix: r_, where: r_rate between id + 5 and id * 9}, select: [id]": [
            "id", (1,), (2,), (3,), (4,),
        ],
        "join: {with: r, how: left, by: [currency], where: day > rate_day}, select: [id, rate]": [
            "id rate", (1, 1), (2, None), (3, 3), (4, None),
        ],
        "join: {with: r, how: anti, where: day >= rate_day}, select: [id]": ["id", (2,), (4,)],
    }  # fmt: skip
    expect(run, cases, files, job=job, split_size=30)


def test_parse(run):
    def row(text):
        return f'select: {{m: "{text}"}}, '

    json = row("""'{\\"a\\": {\\"b\\": 7}, \\"l\\": [1], \\"s\\": \\"x\\"}'""")
    logfmt = row("""'at=1 msg=\\"a = b\\" at=2 e='""")
    firefox = "'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0'"
    cases = {
        json + "parse: {column: m, as: json, columns: {a.b: int, l: 'int[]', s: text, z: date}}, "
        "drop: m": ["a_b l s z", (7, [1], "x", None)],
        json + "parse: {column: m, as: json}, select: {b: m.a.b::int}": ["b", (7,)],
        logfmt + "parse: {column: m, as: logfmt}": ["m", ({"at": "1", "msg": "a = b", "e": ""},)],
        row("'/p?q=a+b%26&n=1&bad=%ff#x'") + "parse: {column: m, as: query}": [
            "m", ({"q": "a b&", "n": "1", "bad": "%ff"},),
        ],
        row("'HTTP://u@[::1]:80/a?b=1#c'") + "parse: {column: m, as: url}, drop: m": [
            "scheme host port path query fragment", ("http", "[::1]", 80, "/a", "b=1", "c"),
        ],
        row(firefox) + "parse: {column: m, as: user_agent}, drop: m": [
            "browser browser_version os os_version device",
            ("Firefox", "140.0", "Linux", None, None),
        ],
        row("'{'") + "parse: {column: m, as: json, unmatched: keep}": ["m", (None,)],
    }  # fmt: skip
    expect(run, cases, {"t.csv": "n\n1\n"})
    failing = ["parse: {column: m, as: json}", "parse: {column: m, as: logfmt, columns: {n: int}}"]
    errors = run(workflow(failing), {"t.csv": "k,m\n1,\n2,n=x\n"}).errors()
    assert "t.csv line 3: the text is not json" in errors["j0"]
    assert 't.csv line 3: n is "x", not an integer' in errors["j1"]


def test_ip_functions_agree_with_python(chain):
    draw = random.Random(1)
    addresses = (
        [ipaddress.IPv4Address(draw.getrandbits(32)) for _ in range(50)]
        + [
            ipaddress.IPv6Address(sum(draw.choice([0, 0, 1, 0xABCD]) << 16 * n for n in range(8)))
            for _ in range(200)
        ]
        + [ipaddress.IPv6Address(0)]
    )
    networks = [
        ipaddress.ip_network((a, draw.choice([0, 8, 17, a.max_prefixlen])), False)
        for a in addresses
    ]
    bad = ["1.2.3", "1.2.3.256", "01.2.3.4", "1::2::3", "1:2:3:4::5:6:7:8", "-", ":::", "g::"]
    lines = [f"{a.exploded},{a},{n}" for a, n in zip(addresses, networks, strict=True)]
    lines += ["::ffff:10.1.2.3,10.1.2.3,10.0.0.0/33", *(f"{text},{text},{text}" for text in bad)]
    selected = {
        "text": "ip_text(ip_number(long))",
        "same": "ip_number(long) = ip_number(short)",
        "version": "ip_version(short)",
        "inside": "ip_in(short, net)",
        "last": "ip_text(ip_last(net))",
        "network": "ip_network(short, try_cast(split_part(net, '/', 2) as int))",
        "ten": "ip_in(long, '10.0.0.0/8')",
        "six": "ip_in(long, '::/0')",
    }
    content = "long,short,net\n" + "\n".join(lines) + "\n"
    ten = ipaddress.ip_network("10.0.0.0/8")
    assert chain([{"select": selected}], content).rows("o") == [
        *(
            (str(a), True, a.version, True, str(n[-1]), str(n), a in ten, a.version == 6)
            for a, n in zip(addresses, networks, strict=True)
        ),
        ("10.1.2.3", True, 4, None, None, None, True, False),
        *[(None,) * 8] * len(bad),
    ]


def test_every_stemmer_has_stop_words():
    assert all(len(stop_words(language)) > 20 for language in Stemmer.algorithms())


def test_faults_say_what_to_write(run):
    faults = {
        "limit: 5": "Use top",
        "where: amount > 0": "Use filter",
        "group: account": "Use aggregate",
        "assert: amount > 0": "Use check",
        "derive: {l: 'list_transform([1], x -> x + 1)'}": "write lambda x:",
        "filter: \"ip_in(account, '10.0.0/8')\"": "is not a network",
        "aggregate: {by: [lower(account)]}": "give the expression a name",
        f"{PIVOT}}}, filter: 'true'": "List them in its columns",
        f"{PIVOT}}}, sort: jan": "no column jan here, as the pivot's columns aren't known",
        f"{PIVOT}, columns: [jan]}}": '"jan" is not a bigint',
        "unpivot: [account, amount]": "Cast them to one type",
        "rename: {account: Month}": "two columns named",
        "sample: 120%": "from 0% to 100%",
        "join: {with: t, how: asof, by: [account]}": "name our time and theirs",
    }
    with pytest.raises(WorkflowError) as caught:
        run(workflow(faults), {"t.csv": SALES})
    for problem, expected in zip(caught.value.problems, faults.values(), strict=True):
        assert expected in problem.message
