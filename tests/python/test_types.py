"""A frame's types reach the model, and come back."""

import decimal

import pandas
import polars

import cotangent
from loans import BUREAU, LENDER, InFolder


def numbered(frame):
    return frame.assign(id=frame["id"].str[1:].astype("int32"))


class Types(InFolder):
    def test_ids_and_classes_come_back_as_they_went(self):
        late = LENDER["defaulted"] == "yes"
        for number, labels in enumerate([late, late.astype(int), late.map({True: "+ve", False: "a;=b"})]):
            lender = numbered(LENDER.assign(defaulted=labels))
            self.train(lender, numbered(BUREAU), {"train": {"steps": 20}}, out=f"run{number}")
            predictions = cotangent.load(f"run{number}").predict(lender, {"bureau": numbered(BUREAU)}, quiet=True)
            self.assertEqual(len(predictions.merge(lender, on="id")), len(lender))
            self.assertEqual(
                {repr(it) for it in predictions["prediction"].dropna().tolist()}, set(map(repr, labels.tolist()))
            )
        self.assertEqual(list(predictions.columns[2:4]), ["p_+ve", "p_a;=b"])

    def test_results_have_the_frames_order_index_and_ids(self):
        def keyed(frame):
            number = numbered(frame)["id"]
            return frame.drop(columns="id").assign(branch=(number % 7).astype("category"), account=number / 1)

        ids, partners = ["branch", "account"], {"bureau": keyed(BUREAU)}
        lender = keyed(LENDER).sample(frac=1, random_state=0).rename(index=lambda number: f"row {number // 2}")
        run = self.train(lender, keyed(BUREAU), {"worker": [{"name": "bureau", "explain": True}]}, id=ids)
        model = cotangent.load("model")
        explained = model.explain(lender, partners, quiet=True)
        for result in run.predictions, explained.predictions, explained.contributions:
            pandas.testing.assert_frame_equal(result[ids], lender[ids])
        self.assertEqual(list(explained.predictions["p_yes"].dropna()), list(run.predictions["p_yes"]))

        indexed = model.predict(lender.set_index(ids), partners, quiet=True)
        self.assertEqual(list(indexed.index), list(lender.set_index(ids).index))
        in_polars = model.predict(polars.from_pandas(lender.astype({"branch": int})), partners, quiet=True)
        self.assertEqual(list(in_polars["account"]), list(lender["account"]))
        self.assertEqual(list(in_polars["p_yes"].drop_nulls()), list(run.predictions["p_yes"]))

    def test_categories_may_be_intervals_and_a_label_of_them_is_classified(self):
        lender = LENDER.assign(age=pandas.cut(LENDER["age"], 4), grade=(LENDER["age"] // 20).astype("category"))
        run = self.train(lender, label="grade")
        self.assertEqual(set(run.predictions["prediction"]), {1, 2, 3})
        self.assertIn("age: 4 categories", run.report.html)

    def test_text_ids_stay_text(self):
        awkward = ["007", "7", "NA", "=1+1", "-a", 'x,"y"', "a\nb", "a;'=b", "é"]
        ids = dict(zip(LENDER["id"], awkward, strict=False))
        lender, bureau = LENDER.replace({"id": ids}), BUREAU.replace({"id": ids})
        rows = self.train(lender, bureau).predictions
        self.assertEqual(list(rows["id"]), list(lender["id"]))
        self.assertEqual(set(rows["id"][rows["status"] == "ok"]), set(lender["id"]) & set(bureau["id"]))

    def test_a_category_of_numbers_is_not_an_amount(self):
        def scores(name, bureau, job=None):
            return self.train(bureau=bureau, job=job, out=name).summary["test"]

        declared = scores("declared", BUREAU, {"worker": [{"name": "bureau", "categorical": ["late_payments"]}]})
        self.assertNotEqual(scores("plain", BUREAU), declared)
        self.assertEqual(scores("pandas", BUREAU.astype({"late_payments": "category"})), declared)
        as_category = polars.col("late_payments").cast(polars.String).cast(polars.Categorical)
        self.assertEqual(scores("polars", polars.from_pandas(BUREAU).with_columns(as_category)), declared)

    def test_other_types_read_as_their_cells_do_in_a_file(self):
        bureau = BUREAU.assign(
            opened=pandas.Timestamp("2024-01-01") + pandas.to_timedelta(BUREAU["accounts"] * 9, unit="D"),
            accounts=BUREAU["accounts"].astype("Int8").mask(BUREAU["accounts"] == 3),
            credit_used=BUREAU["credit_used"].map(lambda share: decimal.Decimal(str(share))),
            owns=(BUREAU["housing"] == "owns").astype("boolean"),
        ).rename(columns={"late_payments": 0})
        bureau.to_csv("bureau.csv", index=False)
        job = {"model": {"kind": "linear"}}
        expected = self.train(bureau="bureau.csv", job=job, out="file").summary["test"]
        self.assertEqual(self.train(bureau=bureau, job=job).summary["test"], expected)

    def test_sparse_columns_read_as_dense_ones(self):
        def dummies(sparse):
            return pandas.get_dummies(BUREAU, columns=["housing"], sparse=sparse).assign(
                credit_used=BUREAU["credit_used"].mask(BUREAU["accounts"] == 3),
                accounts=BUREAU["accounts"].mask(BUREAU["accounts"] == 2),
            )

        fills = {"late_payments": (int, 0), "credit_used": (float, float("nan")), "accounts": (float, 1.0)}
        bureau = dummies(True).astype({name: pandas.SparseDtype(*kind) for name, kind in fills.items()})
        lender = LENDER.astype({"id": pandas.SparseDtype(object), "defaulted": pandas.SparseDtype(object, "no")})
        job = {"model": {"kind": "linear"}}
        expected = self.train(bureau=dummies(False), job=job, out="dense").predictions
        self.assertEqual(list(self.train(lender, bureau, job).predictions["p_yes"]), list(expected["p_yes"]))
        self.assertIsInstance(bureau["late_payments"].dtype, pandas.SparseDtype)

    def test_an_amount_is_predicted_as_a_number(self):
        predictions = self.train(label="income").predictions
        self.assertAlmostEqual(predictions["prediction"].mean() / LENDER["income"].mean(), 1, delta=0.05)
