"""`serve`, through Triton's client, Prometheus's parser and an OpenAPI validator."""

import contextlib
import json
import os
import subprocess
import unittest
import urllib.error
import urllib.request

import jsonschema
import numpy as np
import openapi_spec_validator
import tritonclient.http as triton
from numpy.testing import assert_array_equal
from prometheus_client.parser import text_string_to_metric_families
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from runs import Run


@contextlib.contextmanager
def serving(run):
    """Gives the server's URL."""
    line = "serve job.toml --model model --listen 127.0.0.1:0 --deadline-ms 10000"
    command = [os.environ["COTANGENT"], *line.split()]
    with subprocess.Popen(
        command, cwd=run.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def fetch(url, body=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, None if body is None else json.dumps(body).encode()) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def tensor(name, values, is_binary):
    given = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, binary_data=is_binary)


class Serving(unittest.TestCase):
    def test_tritons_client_gets_the_scores_of_predict(self):
        with Run("scorecard", "grade") as run, serving(run) as url:
            run.command("predict job.toml --model model --out new")
            rows, table = run.csv("new/predictions.csv")[:300], run.table[:300]
            client = triton.InferenceServerClient(url.removeprefix("http://"))
            self.addCleanup(client.close)
            self.assertTrue(client.is_server_live() and client.is_server_ready() and client.is_model_ready("cotangent"))
            self.assertFalse(client.is_model_ready("other"))
            self.assertEqual(client.get_server_metadata()["name"], "cotangent")
            metadata = client.get_model_metadata("cotangent", "1")
            inputs = [(it["name"], it["datatype"]) for it in metadata["inputs"]]
            self.assertEqual(inputs, [("id", "BYTES"), ("age", "FP64"), ("branch", "BYTES")])

            ids, branches = (table[name].to_numpy(object) for name in ("id", "branch"))
            for is_binary, kind in [
                (False, "f8"),
                (False, "f4"),
                (True, "f8"),
                (True, "f4"),
                (True, "i2"),
                (True, None),
            ]:
                columns = {"age": table.age.to_numpy(kind)[:, None], "branch": branches} if kind else {}
                given = [tensor(name, values, is_binary) for name, values in {"id": ids, **columns}.items()]
                result = client.infer("cotangent", given, request_id="r1")
                self.assertEqual(result.get_response()["id"], "r1")
                self.assertEqual(set(result.as_numpy("status")), {"ok"})
                assert_array_equal(result.as_numpy("prediction"), rows.prediction)
                assert_array_equal(result.as_numpy("probabilities"), rows[["p_a", "p_b", "p_c"]])

            mixed = [tensor("id", np.array([ids[0], "nobody"], object), True)]
            result = client.infer("cotangent", mixed, outputs=[triton.InferRequestedOutput("status")])
            self.assertEqual(list(result.as_numpy("status")), ["ok", "invalid"])
            self.assertIsNone(result.as_numpy("prediction"))
            probabilities = client.infer("cotangent", mixed).as_numpy("probabilities")
            assert_array_equal(probabilities, [rows[["p_a", "p_b", "p_c"]].iloc[0], [np.nan] * 3])

            # The client writes these as bare words in JSON.
            columns = {"id": ids[:3], "age": np.array([np.nan, np.inf, -np.inf]), "branch": branches[:3]}
            in_json, in_binary = (
                client.infer("cotangent", [tensor(name, values, is_binary) for name, values in columns.items()])
                for is_binary in (False, True)
            )
            self.assertEqual(set(in_json.as_numpy("status")), {"ok"})
            assert_array_equal(in_json.as_numpy("probabilities"), in_binary.as_numpy("probabilities"))
            with self.assertRaisesRegex(InferenceServerException, "branch"):
                client.infer("cotangent", [tensor("id", ids, True), tensor("age", table.age.to_numpy(), True)])

    def test_answers_fit_the_description_and_metrics_parse(self):
        for label in ("late", "amount"):
            with self.subTest(label), Run("trees", label, settings="[train]\nsteps = 5") as run, serving(run) as url:
                description = json.loads(fetch(f"{url}/openapi.json")[1])
                openapi_spec_validator.validate(description)
                requests = [{"id": name, "explain": True} for name in run.table.id[:150]]
                stranger = {"id": 7, "columns": {"age": None, "branch": "east"}}
                infer = {"inputs": [{"name": "id", "shape": [1], "datatype": "BYTES", "data": [run.table.id[1]]}]}
                calls = [
                    ("/score", requests),
                    ("/score", stranger),
                    ("/score", {}),
                    ("/v2/models/cotangent/infer", infer),
                ]
                calls += [(path, None) for path, methods in description["paths"].items() if "get" in methods]
                for path, body in calls:
                    code, text = fetch(url + path, body)
                    content = description["paths"][path]["get" if body is None else "post"]["responses"][str(code)][
                        "content"
                    ]
                    if path != "/metrics":
                        schema = {**content["application/json"]["schema"], "components": description["components"]}
                        jsonschema.validate(json.loads(text), schema)

                families = {it.name: it for it in text_string_to_metric_families(fetch(f"{url}/metrics")[1])}
                rows = {sample.labels["status"]: sample.value for sample in families["cotangent_rows"].samples}
                self.assertEqual(rows, {"ok": 151, "unmatched": 1, "invalid": 1, "unavailable": 0, "over-quota": 0})
                self.assertEqual(families["cotangent_request_seconds"].samples[-1].value, 4)
                self.assertEqual(len(families["cotangent_column_drift"].samples), 2)
