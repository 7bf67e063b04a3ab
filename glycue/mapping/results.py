"""Proposing a concept for each code of results. A proposal is sure only if nothing at all speaks against it.

A code is sure when its name has no word that could make it another test, its unit is one that Glycue reads, its median
and spread are usual for adults, it has ten values from five patients, and no specimen, method or category speaks
against it. Values are judged on a fair sample of 256 draws for each code.

Glucose, creatinine, hemoglobin, white cells and lymphocytes must also be drawn with their usual panel and not with
blood gases or a urinalysis, be common at the site, and have no rival in the same draws. For the first two, a name that
says serum or plasma is enough. A result of urine or another fluid, and a percentage in place of a count, get no
concept.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from glycue.chart.names import names_hba1c, plain
from glycue.mapping import analytes
from glycue.mapping.analytes import ANALYTES, BLOOD_GASES, PANELS, URINALYSIS, Analyte, Panel, analyte_named
from glycue.mapping.evidence import FEWEST_PATIENTS, Reading, SiteCode
from glycue.mapping.proposal import Doubt, Proposal, Spread
from glycue.messages import Message, RecordText
from glycue.predictors.units import RATIO, unit_named

_FEWEST_VALUES = 10
_NEARLY_ALL, _MOST, _HALF, _SOME = 0.95, 0.8, 0.5, 0.1
_SHARE_OF_COMMONEST = 0.25
_SMOKING = analytes.words("smoking, smoker, tobacco")
_OF_BLOOD = {"hba1c", "glucose", "chemistry", "bloodCount"}
_BY_FASTING_AND_METER = {
    (False, False): "glucose",
    (True, False): "fasting_glucose",
    (False, True): "meter_glucose",
    (True, True): "meter_fasting_glucose",
}


def propose_results(codes: Sequence[SiteCode]) -> list[Proposal]:
    """A proposal for each that could matter. The others serve to show which panel a code is in."""
    site = _Site(codes)
    proposals = [proposal for code in codes if (proposal := _Candidate(code, site).proposal())]
    by_company = [each for each in proposals if each.is_sure and each.drawn_with]
    return [
        each.doubted(Doubt.RIVAL()) if each.is_sure and each.drawn_with and _has_rival(each, by_company) else each
        for each in proposals
    ]


def _has_rival(proposal: Proposal, others: Sequence[Proposal]) -> bool:
    """Whether one draw gives it under two codes. Where times are only days, a meter's reading is in the panel too."""
    draws = proposal.code.evidence.draws
    rivals = (other for other in others if other is not proposal and other.concept == proposal.concept)
    return any(draws.share_in(rival.code.evidence.draws) > _SOME for rival in rivals)


def _plain_names(code: SiteCode) -> list[str]:
    """Its names; or else the code, which is often a short name."""
    return [plain(name) for names in code.names for name in names] or [plain(code.code)]


class _Site:
    """All of a site's codes of results, as company for each other."""

    def __init__(self, codes: Sequence[SiteCode]) -> None:
        self.most_patients = max((code.patients for code in codes), default=0)
        named = [(code, " | ".join(_plain_names(code))) for code in codes]
        self._members = {
            panel: [
                code
                for code, name in named
                if panel.members.search(name) and (panel is URINALYSIS or not analytes.OTHER_SPECIMEN.search(name))
            ]
            for panel in PANELS
        }

    def share_drawn_with(self, code: SiteCode, panel: Panel, *, is_mutual: bool = False) -> float:
        """The share of its draws that have some test of the panel. If mutual, that test must usually have it too."""
        own = code.evidence.draws
        others = (member.evidence.draws for member in self._members[panel] if member is not code)
        return max((own.share_in(each) for each in others if not is_mutual or each.share_in(own) >= _HALF), default=0)


class _Candidate:
    """One code, while it is judged."""

    def __init__(self, code: SiteCode, site: _Site) -> None:
        self.code, self.site, self.names, self.readings = code, site, _plain_names(code), code.readings
        self.name = " | ".join(self.names)
        self.numbers = [(each.number, _unit_of(each)) for each in self.readings if each.number is not None]
        self.units = Counter(unit for _, unit in self.numbers)
        self.unit = max(sorted(self.units), key=self.units.__getitem__, default="")
        self.values = np.array([number for number, unit in self.numbers if unit == self.unit])

    def proposal(self) -> Proposal | None:
        if analyte := analyte_named(self.names):
            return None if self._is_something_else(analyte) else self._as(analyte)
        if _SMOKING.search(self.name) and not self.numbers:
            return Proposal(self.code, "smoking", [Doubt.NEEDS_ANSWERS()])
        return self._by_values_alone()

    def _by_values_alone(self) -> Proposal | None:
        is_open = self.unit in analytes.TELLING_UNITS or analytes.says_nothing(self.names)
        if not is_open or analytes.OTHER_SPECIMEN.search(self.name) or len(self.values) < _FEWEST_VALUES:
            return None
        match [analyte for analyte in ANALYTES if self._is_usual(analyte, self.unit)]:
            case []:
                return None
            case [only]:
                return Proposal(self.code, only.concept, [Doubt.ONLY_BY_VALUES()], self._spread())
            case several:
                labels = " or ".join(each.measure.label for each in several)
                return Proposal(self.code, None, [Doubt.FITS_SEVERAL(labels=labels)], self._spread())

    def _is_something_else(self, analyte: Analyte) -> bool:
        """Whether its name, its specimen or its unit shows that it only shares a word with the analyte."""
        measure = analyte.measure
        # A rarer name only casts doubt.
        name = " | ".join(map(plain, self.code.names[0])) or self.name
        # LOINC's names call a BMI and an RDW ratios.
        name = name.replace("ratio", "") if analyte.concept in {"bmi", "rdw"} else name
        if analytes.OTHER_SPECIMEN.search(name) or analytes.NEVER_A_RESULT.search(name):
            return True
        in_other_units = sum(
            count for unit, count in self.units.items() if unit_named(unit) and not measure.conversion(unit)
        )
        return self._share_saying(analytes.OTHER_SPECIMEN) > _NEARLY_ALL or in_other_units > _NEARLY_ALL * len(
            self.numbers
        )

    def _as(self, analyte: Analyte) -> Proposal:
        concept = self._kind_of_glucose() if analyte.concept == "glucose" else analyte.concept
        default_unit = None
        if not (unit := self.unit):
            fitting = [
                own for own in (analyte.measure.unit, *analyte.measure.other_units) if self._is_usual(analyte, own)
            ]
            default_unit = unit = fitting[0] if fitting else ""
        doubts = [*self._doubts_of_name(analyte, concept), *self._doubts_of_values(analyte, unit)]
        proposal = Proposal(self.code, concept, doubts, self._spread(), default_unit=default_unit or None)
        if not analyte.panel or concept.startswith("meter"):
            return proposal
        return self._by_company(proposal, analyte.panel)

    def _kind_of_glucose(self) -> str:
        if analytes.AFTER_LOAD.search(self.name):
            return "glucose_after_load"
        is_of_meter = bool(analytes.METER.search(self.name)) or self._share_saying(analytes.METER) > _HALF
        return _BY_FASTING_AND_METER[bool(analytes.FASTING.search(self.name)), is_of_meter]

    def _doubts_of_name(self, analyte: Analyte, concept: str) -> Iterator[Message]:
        known = [analyte.names, analytes.words(analyte.also), analytes.SERUM]
        known += [analytes.FASTING] * ("fasting" in concept) + [analytes.METER] * concept.startswith("meter")
        others = self.name.replace("|", "")
        for pattern in (*known, analytes.NEUTRAL):
            others = pattern.sub(" ", others)
        if words := " ".join(dict.fromkeys(others.split())):
            yield Doubt.OTHER_WORDS(words=RecordText(f'"{words}"', "something else"))
        if not any(self.code.names):
            yield Doubt.NO_NAME()
        elif any(names and analyte_named(map(plain, names)) is not analyte for names in self.code.names):
            yield Doubt.SEVERAL_NAMES()
        elif concept == "hba1c" and False in map(names_hba1c, self.names):
            yield Doubt.NOT_PLAIN()
        if self._share_saying(analytes.OTHER_SPECIMEN):
            yield Doubt.OTHER_SPECIMEN()
        signs = [analytes.METER, analytes.GAS] + [analytes.WHOLE_BLOOD] * (analyte.panel is analytes.CHEMISTRY)
        is_of_laboratory = analyte.measure.source in _OF_BLOOD and not concept.startswith("meter")
        if is_of_laboratory and any(sign.search(self.name) or self._share_saying(sign) for sign in signs):
            yield Doubt.NOT_LABORATORY()
        if concept == "glucose_after_load":
            yield Doubt.UNKNOWN_LOAD()
        if concept == "egfr" and "2021" not in self.name:
            yield Doubt.UNKNOWN_EQUATION()

    def _doubts_of_values(self, analyte: Analyte, unit: str) -> Iterator[Message]:
        measure, count = analyte.measure, len(self.numbers)
        if count < _MOST * len(self.readings):
            yield Doubt.NO_NUMBERS()
        elif count < _FEWEST_VALUES or self.code.patients < FEWEST_PATIENTS:
            yield Doubt.FEW()
        if self.units[""] > _SOME * count and not measure.unit_goes_without_saying:
            yield Doubt.NO_UNIT()
        unread = Counter({own: n for own, n in self.units.items() if own and not measure.conversion(own)})
        if unread.total() > (1 - _NEARLY_ALL) * count:
            yield Doubt.OTHER_UNIT(unit=RecordText(f'"{unread.most_common(1)[0][0]}"', "a unit"))
        elif count and not self._is_usual(analyte, unit):
            yield Doubt.UNUSUAL_VALUES()

    def _by_company(self, proposal: Proposal, panel: Panel) -> Proposal:
        """Judges a name that other specimens and instruments share, by what is drawn with it."""
        if analytes.SERUM.search(self.name) and panel is analytes.CHEMISTRY:
            return proposal
        own = self.site.share_drawn_with(self.code, panel, is_mutual=True)
        for other in (URINALYSIS, BLOOD_GASES):
            if (share := self.site.share_drawn_with(self.code, other)) >= _HALF:
                proposal = proposal.doubted(Doubt.OTHER_PANEL(panel=other.label))
                is_of_it = share > own and (other is URINALYSIS or proposal.concept == "glucose")
                return proposal._replace(concept=None) if is_of_it else proposal
        if self._share_saying(analytes.SERUM) > _NEARLY_ALL and panel is analytes.CHEMISTRY and own < _HALF:
            # A blood gas analyser reports plasma too, but its company was looked for above.
            return proposal
        if own < _HALF:
            return proposal.doubted(Doubt.NO_PANEL(panel=panel.label))
        if self.code.patients < _SHARE_OF_COMMONEST * self.site.most_patients:
            proposal = proposal.doubted(Doubt.UNCOMMON())
        return proposal._replace(drawn_with=panel.label)

    def _is_usual(self, analyte: Analyte, unit: str) -> bool:
        """Whether its values, if they are in this unit, look like the analyte's in adults."""
        if not (len(self.values) and analyte.measure.conversion(unit)):
            return False
        values = analyte.measure.convert(self.values, unit)
        lower, median, upper = np.percentile(values, [25, 50, 75])
        is_plausible = np.mean(analyte.measure.is_plausible(values)) >= _NEARLY_ALL
        return bool(
            is_plausible and analyte.medians[0] <= median <= analyte.medians[1] and upper <= analyte.widest * lower
        )

    def _spread(self) -> Spread | None:
        if not len(self.values):
            return None
        lower, median, upper = map(float, np.percentile(self.values, [25, 50, 75]))
        return Spread(lower, median, upper, unit_named(self.unit) or "")

    def _share_saying(self, pattern: re.Pattern[str]) -> float:
        """The share of its results whose specimen or circumstances have such a word."""
        said = Counter(f"{each.specimen} {each.circumstances}" for each in self.readings)
        return sum(count for text, count in said.items() if pattern.search(plain(text))) / max(len(self.readings), 1)


def _unit_of(reading: Reading) -> str:
    """Glycue's name for its unit, or else its own spelling. UCUM's "1" is what converters write for none."""
    unit = unit_named(reading.unit) or reading.unit
    return "" if unit == RATIO else unit
