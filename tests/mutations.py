"""Spoiling a JSON document in chosen places."""

import json

DELETED = object()
JUNK = [
    *(DELETED, None, True, [], [None], [[]], {}, [{}]),
    *(0, -1, 1e308, -1e308, 5e-324, 10**30, 10**400),
    *("", "x" * 3000, "\0", "\ud83d", "9999-12-31T23:59:59-12:00", "0001-01-01T00:00:00+14:00", "9999", "1880"),
]


def paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def at(document, path):
    for key in path:
        document = document[key]
    return document


def mutated(document, changes):
    """As JSON, with a new value at each of these paths."""
    copy = json.loads(json.dumps(document))
    # Children before parents and last items first, so that every path still leads somewhere.
    for *parents, key in sorted(changes, reverse=True):
        if (value := changes[*parents, key]) is DELETED:
            del at(copy, parents)[key]
        else:
            at(copy, parents)[key] = value
    return json.dumps(copy).encode()
