"""Proposals as a settings file: the sure ones in force, and the doubtful ones commented out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from glycue.files import FileKind, replacing, starts_with
from glycue.mapping.proposal import Proposal

_HEADER = """\
# These are proposals for local_codes, from glycue map. Have someone who knows the laboratory check each one.
# The sure ones are in force. To accept a doubtful one, remove the # from its [[local_codes]] line and those below it,
# and fill in its concept if it has none. Then give this file as --config, or add it to the end of your settings.
# The names are quoted from patients' records, so read them before you share this file.
"""
_SEAL = b"# glycue map replaces this file only while it is unedited: "
_LONGEST_QUOTE, _MOST_NAMES = 100, 3


def _is_unedited(path: Path) -> bool:
    return starts_with(_SEAL)(path) and (content := path.read_bytes()) == _sealed(content.partition(b"\n")[2])


PROPOSALS = FileKind(
    "an unedited file from glycue map",
    _is_unedited,
    "Choose another --out. If you give this one as --config, the codes that it maps are left out of the new file.",
)


def write_settings(proposals: Sequence[Proposal], path: Path) -> None:
    with replacing(path, PROPOSALS, private=True) as draft:
        draft.write_bytes(_sealed(settings_text(proposals).encode()))


def _sealed(body: bytes) -> bytes:
    return _SEAL + sha256(body).hexdigest()[:12].encode() + b"\n" + body


def settings_text(proposals: Sequence[Proposal]) -> str:
    """The file. All text from a site passes through `_string` or `_comment`, which leave no line break in it."""
    return "\n".join([_HEADER, *("\n".join([*_entry(proposal), ""]) for proposal in proposals)])


def _entry(proposal: Proposal) -> Iterator[str]:
    code = proposal.code
    yield _comment(_evidence(proposal))
    if proposal.doubts:
        yield _comment(f"Doubtful: {'; '.join(map(str, proposal.doubts))}.")
    if not code.can_be_mapped:
        yield _comment(f"It may be {proposal.concept or 'anything'}. Its code is {_string(code.code)}.")
        return
    fields = {"system": code.system, "code": code.code, "concept": proposal.concept or ""}
    fields |= {"unit": proposal.default_unit} if proposal.default_unit else {}
    for line in ("[[local_codes]]", *(f"{key} = {_string(value)}" for key, value in fields.items())):
        yield line if proposal.is_sure else f"# {line}"


def _evidence(proposal: Proposal) -> str:
    code = proposal.code
    names = list(dict.fromkeys(name for own in code.names for name in own))[:_MOST_NAMES]
    called = ", ".join(f'"{name[:_LONGEST_QUOTE]}"' for name in names) or "with no name"
    specimens = Counter(each.specimen[:_LONGEST_QUOTE] for each in code.readings if each.specimen)
    facts = [
        f"entries: {code.evidence.count:,}" + (f", patients: {patients_in_words(proposal)}" if code.patients else ""),
        values_in_words(proposal),
        *(f'specimen "{specimen}"' for specimen, _ in specimens.most_common(1)),
        proposal.drawn_with and f"drawn with {proposal.drawn_with}",
    ]
    return f"{code.use.capitalize()} {called}: {'; '.join(filter(None, facts))}."


def patients_in_words(proposal: Proposal) -> str:
    patients = proposal.code.evidence.patients
    return f"{patients.total:,}" if patients.is_whole else f"about {float(f'{patients.total:.2g}'):,.0f}"


def values_in_words(proposal: Proposal) -> str:
    if not (spread := proposal.spread):
        return ""
    return (
        f"median {f'{spread.median:.4g} {spread.unit}'.strip()}, middle half {spread.lower:.4g} to {spread.upper:.4g}"
    )


def _string(text: str) -> str:
    """A TOML basic string. Every character that could end it, or that TOML forbids in it, is given by number."""
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08X}" for c in text) + '"'


def _comment(text: str) -> str:
    return "# " + "".join(c if c.isprintable() else " " for c in text)
