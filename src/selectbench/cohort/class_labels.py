"""Parsing of a multiclass outcome's column, and the checks that its labels are classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Ints
from selectbench.cohort.faults import Fault
from selectbench.cohort.missing_codes import find_code_faults
from selectbench.cohort.outcome_classes import factorise_classes
from selectbench.cohort.status_words import has_binary_labels, is_unknown_class_label
from selectbench.cohort.task_inference import MIN_CLASSES
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import NUMBER_PATTERN, normalise_level
from selectbench.readers.numbers import parse_numbers
from selectbench.readers.sheet import Sheet

MAX_CLASS_COUNT = 50
MIN_CLASS_SIZE = 5


class Classes(NamedTuple):
    """``codes`` holds each row's index into ``labels``, or -1 if its class is missing."""

    codes: Ints
    labels: tuple[str, ...]


def count_text_labels(sheet: Sheet, name: str) -> int:
    """Return the number of known values of column ``name`` that are not numbers."""
    if not parse_numbers(sheet, [name])[1].any():
        return 0
    return sum(not NUMBER_PATTERN.fullmatch(label) for label in factorise_classes(sheet, name)[1])


def parse_classes(sheet: Sheet, name: str) -> Classes:
    """Sort the labels as text, or by value if all are integers. ``2.0`` has the label ``2``."""
    codes, labels = factorise_classes(sheet, name)
    if not labels:
        raise InputError(f"{sheet.source}: the outcome {name!r} is empty.")
    keys = list(map(normalise_level, labels))
    if not all(key.removeprefix("-").isdecimal() for key in keys):
        return Classes(codes.astype(np.intp), tuple(labels))
    order = sorted(range(len(keys)), key=lambda index: float(keys[index]))
    return Classes(np.append(np.argsort(order), -1)[codes], tuple(keys[index] for index in order))


def find_class_faults(sheet: Sheet, name: str, classes: Classes, is_declared: bool) -> list[Fault]:
    """Check the main table's classes. ``is_declared`` is the config's ``multiclass``."""
    codes, labels = classes
    sizes = np.bincount(codes[codes >= 0], minlength=len(labels))
    prefix = f"{sheet.source}: the outcome {name!r}"
    if len(labels) < MIN_CLASSES:
        raise InputError(
            f"{prefix} has only the values {format_list(labels)}, and 'multiclass' needs at least "
            f"{MIN_CLASSES}. Remove 'multiclass' for a binary outcome."
        )
    if len(labels) > MAX_CLASS_COUNT or (len(labels) > 10 and np.median(sizes) <= 2):
        raise InputError(
            f"{prefix} has {len(labels):,} distinct values in {sizes.sum():,} rows, such as "
            f"{format_list(labels[:3])}, like an identifier or free text. Choose another column, "
            f"or merge its values into at most {MAX_CLASS_COUNT} classes under 'recode'."
        )
    if not is_declared and (faults := _find_non_class_faults(prefix, name, labels)):
        return faults
    faults = find_code_faults(sheet, name, parse_numbers(sheet, [name])[0][:, 0])
    return faults + _find_rare_class_faults(prefix, name, labels, sizes)


def _find_non_class_faults(prefix: str, name: str, labels: Sequence[str]) -> list[Fault]:
    """Find labels that are probably unknown outcomes, or a binary outcome with further values."""
    prefix = f"{prefix} has the values {format_list(labels, 12)}"
    override = "If each value is a class to predict, add 'multiclass: true' to the outcome."
    if unknown_labels := list(filter(is_unknown_class_label, labels)):
        message = (
            f"{prefix}, of which {format_list(unknown_labels)} may mean that it is unknown. List "
            f"such values under missing: {{{name}: [...]}}. {override}"
        )
        return [Fault(message, proposal={"missing": {name: unknown_labels}})]
    if has_binary_labels(labels):
        message = (
            f"{prefix}, like a binary outcome or a survival status. Say which is the event with "
            f"'positive: ...', and list the others under 'negative' or 'missing'. {override}"
        )
        return [Fault(message)]
    return []


def _find_rare_class_faults(
    prefix: str, name: str, labels: Sequence[str], sizes: Ints
) -> list[Fault]:
    rare = [
        (label, size) for label, size in zip(labels, sizes, strict=True) if size < MIN_CLASS_SIZE
    ]
    if not rare:
        return []
    details = ", ".join(f"{label!r} has {size}" for label, size in rare)
    message = (
        f"{prefix} needs at least {MIN_CLASS_SIZE} rows in each class, but {details}. Merge a rare "
        f"or misspelt class with recode: {{{name}: {{{rare[0][0]}: another class}}}}, or leave it "
        f"out with missing: {{{name}: [{rare[0][0]}]}}."
    )
    return [Fault(message)]
