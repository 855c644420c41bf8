"""Random edits to a workflow or its files. Each leaves the workflow valid."""

import copy
import os


def edited(document, folder, random):
    document = copy.deepcopy(document)
    edit = random.choice([parameters, parameters, step, rewritten_file, copied_file])
    print(f"Edit: {edit.__name__}")
    edit(document, folder, random)
    return document


def parameters(document, folder, random):
    changes = {"limit": [1, 3], "größe": [0.25, 4.5], "wört": ["a", "b"], "big": [0, 5]}
    document["params"] |= {name: random.choice(values) for name, values in changes.items()}


def step(document, folder, random):
    steps = random.choice(list(document["jobs"].values()))["steps"]
    added = random.choice([{"top": {"n": 2}}, {"distinct": {}}, {"counter": "added"}])
    steps.insert(random.randint(0, len(steps)), added)


def files(document, folder, random):
    return sorted((folder / random.choice(list(document["inputs"]))).iterdir())


def rewritten_file(document, folder, random):
    """Other rows under the same name and modification time."""
    found = files(document, folder, random)
    target, before = found[0], found[0].stat()
    lines = target.read_bytes().splitlines(keepends=True)
    is_lines = document["inputs"][target.parent.name]["format"] in ("lines", "jsonl")
    target.write_bytes(b"".join(reversed(lines)) if is_lines else found[-1].read_bytes())
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))


def copied_file(document, folder, random):
    last = files(document, folder, random)[-1]
    last.with_name(last.name + "0").write_bytes(last.read_bytes())
