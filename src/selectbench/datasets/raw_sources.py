"""Dispatch of a ``data`` section to the reader, loader or simulator of its untyped tables."""

from dataclasses import replace

from selectbench.cohort.raw_dataset import RawDataset, VariabilityInput
from selectbench.cohort.stacking import read_reading_stack, read_user_tables
from selectbench.cohort.table import read_table
from selectbench.config.data import DataConfig, VariabilityConfig
from selectbench.datasets.loaders import load_builtin, load_downloaded, load_prostate_retest
from selectbench.datasets.registry import get_variability_configs
from selectbench.datasets.simulation import simulate_dataset


def load_raw_dataset(data: DataConfig, seed: int) -> RawDataset:
    """Return the main table of ``data``, with the inputs of the study's variability sources."""
    if data.has_user_tables:
        dataset = RawDataset(read_user_tables(data))
    else:
        if data.simulate:
            dataset = simulate_dataset(data.simulate, seed)
        elif data.builtin:
            dataset = load_builtin(data.builtin)
        else:
            dataset = load_downloaded(str(data.download))
        dataset = replace(dataset, table=dataset.table.with_ids(data.id))
    variability = {
        name: dataset.variability[name] if config is None else _read_variability(name, config, data)
        for name, config in get_variability_configs(data).items()
    }
    return replace(dataset, variability=variability)


def _read_variability(name: str, config: VariabilityConfig, data: DataConfig) -> VariabilityInput:
    frame_name = f"variability {name!r} DataFrame"
    if config.table:
        table = read_table([config.table], None, frame_name)
        return VariabilityInput(config.measure, table, config.column)
    if config.compares_sites:
        return VariabilityInput(config.measure)
    if config.repeats:
        table = read_reading_stack(config.repeats, data.patient_id, frame_name)
    else:
        table = load_prostate_retest()
    table = table.filter_rows(config.where)
    return VariabilityInput(config.measure, table, config.reading, has_repeats=True)
