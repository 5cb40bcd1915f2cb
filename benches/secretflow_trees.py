"""One party of SecretFlow's boosted trees, on loopback. It needs Python 3.10. The label holder prints seconds a tree.

python secretflow_trees.py secureboost|ssxgb holder|partner ROWS COLUMNS DEPTH BINS PORT PORT PORT PORT
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import secretflow
import spu
from secretflow.data import FedNdarray, PartitionWay
from secretflow.ml.boost import sgb_v, ss_xgb_v

import synthetic

NAMES = ["holder", "partner"]
# Okamoto-Uchiyama, the quickest additive scheme that it offers, at its usual key size.
ENCRYPTION = {
    "mode": "PHEU",
    "sk_keeper": {"party": "holder"},
    "evaluators": [{"party": "partner"}],
    "he_parameters": {"schema": "ou", "key_pair": {"generate": {"bit_size": 2048}}},
    "encoding": {"encoder": "IntegerEncoder", "encoder_args": {"scale": 1}, "cleartext_type": "DT_I32"},
}
# On a slow processor, one party computes for longer than the other would wait by default.
PATIENCE = {"recv_timeout_ms": 3_000_000}

# Trains with some settings on the features and the labels, and waits for the last leaves.
Trainer = Callable[[dict[str, Any], FedNdarray, FedNdarray], None]


def secureboost() -> Trainer:
    encryption = secretflow.HEU(ENCRYPTION, spu.FieldType.FM128)

    def train(settings: dict[str, Any], features: FedNdarray, labels: FedNdarray) -> None:
        settings = {**sgb_v.get_classic_XGB_params(), **settings, "first_tree_with_label_holder_feature": False}
        secretflow.reveal(sgb_v.Sgb(encryption).train(settings, features, labels).get_trees()[-1].leaf_weight)

    return train


def ssxgb(addresses: list[str]) -> Trainer:
    """Its quickest protocol for two parties, in which one of them is trusted to deal the triples."""
    nodes = [{"party": name, "address": address} for name, address in zip(NAMES, addresses, strict=True)]
    device = secretflow.SPU({"nodes": nodes, "runtime_config": {"protocol": "SEMI2K", "field": "FM128"}}, PATIENCE)

    def train(settings: dict[str, Any], features: FedNdarray, labels: FedNdarray) -> None:
        secretflow.reveal(ss_xgb_v.Xgb(device).train(settings, features, labels).weights[-1])

    return train


def main() -> None:
    method, name = sys.argv[1:3]
    rows, columns, depth, bins = map(int, sys.argv[3:7])
    addresses = [f"127.0.0.1:{port}" for port in sys.argv[7:]]
    parties = {party: {"address": address} for party, address in zip(NAMES, addresses[:2], strict=True)}
    # Unlike its default, this back end listens only on the address given.
    link = {"cross_silo_comm_backend": "brpc_link", "cross_silo_comm_options": PATIENCE}
    secretflow.init(
        cluster_config={"parties": parties, "self_party": name}, ray_mode=False, logging_level="error", **link
    )
    holder, partner = map(secretflow.PYU, NAMES)
    train = secureboost() if method == "secureboost" else ssxgb(addresses[2:])

    def part(place: int) -> object:
        return synthetic.arrays(rows, columns)[place].astype(np.float32)

    features = FedNdarray({holder: holder(part)(0), partner: partner(part)(1)}, PartitionWay.VERTICAL)
    labels = FedNdarray({holder: holder(part)(2)}, PartitionWay.VERTICAL)
    settings = {"objective": "logistic", "max_depth": depth, "sketch_eps": 1 / bins}
    # The first run compiles, and the second gives the set-up that the third repeats.
    seconds = []
    for trees in (1, 1, 2):
        started = time.perf_counter()
        train({**settings, "num_boost_round": trees}, features, labels)
        seconds.append(time.perf_counter() - started)
    secretflow.shutdown()
    print(f"seconds a tree: {seconds[2] - seconds[1]}", flush=True)


if __name__ == "__main__":
    main()
