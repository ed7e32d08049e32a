"""`networks.yaml`: for each calibrated network, the arguments of `workloads/training.yaml`."""

from __future__ import annotations

from collections.abc import Mapping

import yaml

from elastisim_py.features.training.model import LINK_RATIO, Network, Parameters
from elastisim_py.formats.fields import Fields

FORMAT_VERSION = 1
_HEADING = """\
# Arguments for training.yaml, as `elastisim validate dl` found them. A job adds `epochs`.
# Flops and bytes are those that give the measured times on the platform that it wrote.
"""


def networks_text(networks: Mapping[str, Network]) -> str:
    arguments = {
        name: {key: _plain(value) for key, value in network.arguments().items()}
        for name, network in networks.items()
    }
    document = {"format_version": FORMAT_VERSION, "networks": arguments}
    return _HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def read_networks(document: Fields, changes: Fields | None) -> dict[str, Network]:
    """`changes` chooses networks by name, and replaces some of the arguments of each."""
    document.require_version(FORMAT_VERSION)
    document.require("networks")
    stored = document.child("networks")
    if stored is None:
        return {}
    networks = {
        str(name): _read_network(fields) for name in stored.values if (fields := stored.child(name))
    }
    if not networks:
        stored.refuse("there is no network")
    if changes is None or not changes.values:
        return networks
    changes.allow(*networks)
    changes.refuse_unknown_keys(map(str, changes.values))
    chosen = {str(name): name for name in changes.values if str(name) in networks}
    return {name: _changed(networks[name], changes.child(key)) for name, key in chosen.items()}


def _changed(network: Network, changes: Fields | None) -> Network:
    if changes is None:
        return network
    values = network.arguments() | dict(changes.values)
    return _read_network(Fields(values, changes.file, changes.path, changes.findings))


def _read_network(fields: Fields) -> Network:
    network = Network(
        Parameters(*map(fields.number, Parameters._fields)),
        batch_size=fields.number("batch_size", least=1e-9),
        batches=fields.number("batches", least=1),
        training_bytes=fields.number("training_bytes", 0.0),
        validation_bytes=fields.number("validation_bytes", 0.0),
        link_ratio=fields.number("link_ratio", LINK_RATIO, least=1e-9),
    )
    if network.parameters.overlap > 1:
        fields.refuse("expected a share from 0 to 1", "overlap")
    if not (network.parameters.sample_flops or network.parameters.update_flops):
        fields.refuse("a step would take no time; give sample_flops or update_flops")
    fields.refuse_unknown_keys(fields.values)
    return network


def _plain(value: float) -> float:
    return int(value) if value == int(value) else float(value)
