"""R's RDS and RData files. rdata parses them, and each column is converted here by its class."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import SimpleConverter
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data

from selectbench.config.data import TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.library_errors import translate_errors
from selectbench.readers.sheet import ROW_LABEL, Sheet, from_series
from selectbench.readers.size_limits import check_size
from selectbench.readers.value_labels import apply_value_labels, describe_partial_labels

_NUMERIC_TYPES = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)
_LABELLED_CLASSES = {"haven_labelled", "haven_labelled_spss", "labelled", "labelled_spss"}
# The stored values of these classes are the values that R prints.
_PLAIN_CLASSES = _LABELLED_CLASSES | {
    *("AsIs", "vctrs_vctr", "glue", "ts", "matrix", "array", "table", "Surv"),
    *("numeric", "double", "integer", "logical", "character"),
}
_LIST_CLASSES = {"AsIs", "list", "vctrs_list_of", "vctrs_vctr"}
_UNITS_PER_DAY = {"secs": 86_400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}


def read_r_file(config: TableConfig, content: bytes) -> Sheet:
    """Read the data frame or matrix of an RDS file, or the only one of an RData file."""
    source, is_workspace = config.source_name, content.startswith(b"RD")
    with translate_errors(source, "an R"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Tag not implemented")
        warnings.filterwarnings("error", "Exception while decoding")
        parsed = parse_data(
            content,
            extension=".rda" if is_workspace else ".rds",
            altrep_constructor_dict=_limit_compact_sequences(source),
        )
        converter = _TableConverter(source, config.encoding or parsed.extra.encoding or "utf_8")
        table = parsed.object
        if is_workspace:
            table = converter.select_table(table, config.sheet)
        names, columns = zip(*converter.iter_columns(table), strict=True)
        sheet = from_series(source, names, columns, config.rename)
    notes = describe_partial_labels(source, converter.partly_labelled_names)
    return replace(sheet, notes=sheet.notes + notes)


def _limit_compact_sequences(source: str) -> dict[bytes, Any]:
    """Return rdata's constructors, with the length of a sequence such as ``1:n`` checked first."""

    def add_size_check(expand: Any) -> Any:
        def expand_sequence(state: RObject) -> Any:
            check_size(source, int(state.value[0]))
            return expand(state)

        return expand_sequence

    return {
        name: add_size_check(expand) if name.startswith(b"compact_") else expand
        for name, expand in DEFAULT_ALTREP_MAP.items()
    }


class _TableConverter:
    """Converts parsed R objects to named Series."""

    def __init__(self, source: str, encoding: str) -> None:
        self.source = source
        self.partly_labelled_names: list[str] = []
        self._convert = SimpleConverter({}, default_encoding=encoding).convert

    def select_table(self, workspace: RObject, requested_name: str | None) -> RObject:
        objects = self._parse_pairlist(workspace)
        frames = [name for name, each in objects.items() if self._is_frame(each)]
        matrices = [name for name, each in objects.items() if self._is_matrix(each)]
        if requested_name in frames + matrices:
            return objects[requested_name]
        if len(candidates := frames or matrices) == 1 and requested_name is None:
            return objects[candidates[0]]
        if not candidates:
            raise InputError(f"{self.source}: it holds no data frame. Save one with saveRDS().")
        raise InputError(
            f"{self.source}: the object that holds the patients is ambiguous. Set 'sheet' beside "
            f"its 'path' to one of {format_list(frames + matrices, 20)}."
        )

    def iter_columns(self, table: RObject) -> Iterator[tuple[str, pd.Series]]:
        """Yield the row names if they are text, and then each column."""
        attributes = self._parse_pairlist(table.attributes)
        if self._is_frame(table):
            row_names = attributes.get("row.names")
        elif self._is_matrix(table):
            row_names = attributes["dimnames"].value[0] if "dimnames" in attributes else None
        else:
            raise InputError(f"{self.source}: it holds no data frame. Save one with saveRDS().")
        if row_names is not None and row_names.info.type is RObjectType.STR:
            yield ROW_LABEL, self._get_values(row_names)
        yield from self._expand_column("", table)

    def _expand_column(self, name: str, column: RObject) -> Iterator[tuple[str, pd.Series]]:
        """Yield a vector, or each column of a data frame or matrix as ``name.column``."""
        attributes, prefix = self._parse_pairlist(column.attributes), f"{name}." if name else ""
        if self._is_frame(column):
            for label, part in zip(self._get_list(attributes, "names"), column.value, strict=True):
                yield from self._expand_column(f"{prefix}{label}", part)
            return
        values = self._convert_vector(name, column, attributes)
        height, width = self._get_list(attributes, "dim") if self._is_matrix(column) else (0, 1)
        if width == 1 and name:  # including the result of scale()
            yield name, values
            return
        check_size(self.source, height, width)
        labels = [f"V{index + 1}" for index in range(width)]
        if "dimnames" in attributes and attributes["dimnames"].value[1].value is not None:
            labels = self._get_values(attributes["dimnames"].value[1]).tolist()
        for index, label in enumerate(labels):
            yield f"{prefix}{label}", values.iloc[index * height : (index + 1) * height]

    def _convert_vector(
        self, name: str, vector: RObject, attributes: dict[str, RObject]
    ) -> pd.Series:
        classes = self._get_classes(vector)
        if vector.info.type is RObjectType.VEC and classes <= _LIST_CLASSES:
            return pd.Series([[0]] * len(vector.value))  # A nested column, which a sheet drops.
        if vector.info.type not in (*_NUMERIC_TYPES, RObjectType.STR):
            raise self._make_class_error(name, classes or {vector.info.type.name})
        values = self._get_values(vector)
        if "factor" in classes:  # The NA level of addNA() is None, and so is missing.
            levels = dict(enumerate(self._get_list(attributes, "levels"), start=1))
            return values.astype(float).map(levels).astype("category")
        if "integer64" in classes:
            integers = np.asarray(vector.value, np.float64).view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
        if classes & {"Date", "POSIXct"}:
            seconds = values.astype(float) * (86_400 if "Date" in classes else 1)
            seconds = seconds.where(np.isfinite(seconds))
            times = pd.Series(seconds.to_numpy().astype("datetime64[s]"))
            return times.dt.date if "Date" in classes else times
        if classes & {"difftime", "Duration"}:
            (unit,) = self._get_list(attributes, "units") if "difftime" in classes else ["secs"]
            return values.astype(float) / _UNITS_PER_DAY[unit]
        if classes - _PLAIN_CLASSES:
            raise self._make_class_error(name, classes - _PLAIN_CLASSES)
        return self._apply_labels(name, values, attributes)

    def _apply_labels(
        self, name: str, values: pd.Series, attributes: dict[str, RObject]
    ) -> pd.Series:
        """Apply haven's declared missing values and value labels."""
        if "na_values" in attributes:
            values = values.mask(values.isin(self._get_list(attributes, "na_values")))
        if "na_range" in attributes:
            values = values.mask(values.between(*self._get_list(attributes, "na_range")))
        if "labels" not in attributes:
            return values
        texts = self._get_list(self._parse_pairlist(attributes["labels"].attributes), "names")
        pairs = zip(self._get_list(attributes, "labels"), texts, strict=False)
        if labels := {code: text for code, text in pairs if not pd.isna(code)}:
            values = apply_value_labels(values, labels)
            if values.dtype != "category":
                self.partly_labelled_names.append(name)
        return values

    def _make_class_error(self, name: str, classes: set[str]) -> InputError:
        return InputError(
            f"{self.source}: column {name!r} has the R class {format_list(sorted(classes))}, which "
            "is not supported. Convert it with as.numeric() or as.character(), and save it again."
        )

    def _get_values(self, vector: RObject) -> pd.Series:
        """Return an atomic vector's stored values, without its attributes."""
        if vector.info.type is RObjectType.STR:
            return pd.Series([self._convert(text) for text in vector.value], dtype=object)
        if vector.info.type is RObjectType.REAL:
            # R's NA is a signalling NaN, on which arithmetic warns.
            return pd.Series(np.where(np.isnan(vector.value), np.nan, vector.value))
        dtype = "boolean" if vector.info.type is RObjectType.LGL else "Int64"
        values = pd.Series(np.ma.getdata(vector.value), dtype=dtype)
        return values.mask(np.ma.getmaskarray(vector.value))

    def _get_list(self, attributes: dict[str, RObject], name: str) -> list[Any]:
        return self._get_values(attributes[name]).tolist() if name in attributes else []

    def _get_classes(self, value: RObject) -> set[str]:
        return set(self._get_list(self._parse_pairlist(value.attributes), "class"))

    def _is_frame(self, value: RObject) -> bool:
        return value.info.type is RObjectType.VEC and "data.frame" in self._get_classes(value)

    def _is_matrix(self, value: RObject) -> bool:
        return len(self._get_list(self._parse_pairlist(value.attributes), "dim")) == 2

    def _parse_pairlist(self, node: RObject | None) -> dict[str, RObject]:
        objects = {}
        while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
            objects[str(self._convert(node.tag))], node = node.value
        return objects
