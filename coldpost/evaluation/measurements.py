"""A physicist's measurements of an input, its result and any reference, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from coldpost.evaluation.lesion import Survival
from coldpost.evaluation.provenance import point_in_file
from coldpost.figures.cell import sentences_html, table_html
from coldpost.images.image import Array, Image
from coldpost.images.spacing import Spacing
from coldpost.notices import Notice
from coldpost.spreadsheet import csv_of


class Quantity(NamedTuple):
    """Each picture's value, or None where it has none. `assumed` is what coldpost took the noise to be."""

    unit: str
    input: float | None = None
    result: float | None = None
    reference: float | None = None
    assumed: float | None = None
    other: float | None = None
    """The value in another method's result, which the dashboard measures beside its own."""


class MeasuredCurve(NamedTuple):
    x_label: str
    y_label: str
    x: Array
    y: dict[str, Array]
    """Each picture's values, named as in `Quantity`."""
    band: Array | None = None
    """Half of the 95% interval about the result's values."""


@dataclass(frozen=True)
class Measurements:
    """Quantities and curves, in the image's units, and in millimetres where the pixels' size is known."""

    spacing: Spacing
    quantities: dict[str, Quantity] = field(default_factory=dict)
    curves: dict[str, MeasuredCurve] = field(default_factory=dict, repr=False)
    notes: tuple[Notice, ...] = ()
    """Sentences on where each was taken, what could not be measured, and the result's warnings."""
    survival: Survival | None = field(default=None, repr=False)
    subject: str = field(default="", repr=False)
    """What was measured, for a file that stands alone."""

    def __getitem__(self, name: str) -> Quantity:
        return self.quantities[name]

    def with_lesion(self, survival: Survival, image: Image) -> "Measurements":
        row, column, diameter, contrast = survival.lesion
        quantities = {
            "lesion_contrast": Quantity(image.units, contrast, contrast * survival.kept),
            "lesion_kept": Quantity("%", 100, 100 * survival.kept),
        }
        said = f"Lesion: a disc of {diameter:g} {self.spacing.unit} at {point_in_file(image, row, column)}."
        note = Notice("place", said)
        notes = note, *self.notes, *survival.warnings
        return replace(self, quantities=self.quantities | quantities, notes=notes, survival=survival)

    def to_csv(self) -> str:
        """Everything as one long table: the quantities, each curve's points, and the notes."""
        *first, last = Quantity._fields
        return csv_of(("quantity", "x", "x_unit", *first, "result_interval", "note", last), self._rows())

    def _repr_html_(self) -> str:
        columns = {name: [getattr(each, name) for each in self.quantities.values()] for name in Quantity._fields[1:]}
        known = {name: values for name, values in columns.items() if any(each is not None for each in values)}
        body = [
            [name, quantity.unit, *("" if each is None else f"{each:.4g}" for each in values)]
            for (name, quantity), *values in zip(self.quantities.items(), *known.values(), strict=True)
        ]
        return table_html(["", "unit", *known], body) + sentences_html([self.subject, *self.notes])

    def _rows(self) -> Iterator[dict[str, Any]]:
        for name, quantity in self.quantities.items():
            yield {"quantity": name, **quantity._asdict()}
        for name, curve in self.curves.items():
            columns = {"x": curve.x, **curve.y} | ({} if curve.band is None else {"result_interval": curve.band})
            for point in zip(*(column.tolist() for column in columns.values()), strict=True):
                named = dict(zip(columns, point, strict=True))
                yield {"quantity": name, "unit": curve.y_label, "x_unit": curve.x_label, **named}
        for note in self.subject, f"Pixel size: {self.spacing}.", *self.notes:
            yield {"quantity": "note", "note": note}
