"""Writes the tables in this folder. The policies are invented, and the same on every run."""

import csv
import math
import random
from pathlib import Path

AREAS = {"rural": -0.3, "town": 0.0, "city": 0.35}


def claims_in(mean: float, draws: random.Random) -> int:
    """A Poisson count: the arrivals before the time `mean`."""
    count, time = 0, draws.expovariate(1)
    while time < mean:
        count, time = count + 1, time + draws.expovariate(1)
    return count


def policy(number: int, draws: random.Random) -> tuple[dict[str, object], dict[str, object]]:
    """What the insurer knows, and what the telematics firm does. Both bear on the rate of claims."""
    age, power, area = draws.randint(18, 80), draws.randrange(50, 200, 5), draws.choice(list(AREAS))
    years = min(1.0, round(draws.uniform(0.05, 1.8), 2))
    distance, night = round(draws.lognormvariate(9.2, 0.5), -2), round(draws.betavariate(1.5, 8), 2)
    braking = round(draws.expovariate(0.5), 1)

    risk = -2.2 + 0.8 * (age < 25) + 0.3 * (age > 70) + (power - 100) / 300 + AREAS[area]
    risk += 0.6 * math.log(distance / 10_000) + 2 * night + 0.12 * braking
    claims = claims_in(years * math.exp(risk), draws)
    cost = round(sum(draws.lognormvariate(7, 1.1) for _ in range(claims)))

    key = f"P{number:04}"
    return (
        {"id": key, "age": age, "power": power, "area": area, "years": years, "claims": claims, "cost": cost},
        {"id": key, "distance": int(distance), "night_share": night, "hard_braking": braking},
    )


def main() -> None:
    draws = random.Random(1)
    policies = [policy(number, draws) for number in range(1, 8001)]
    # Every tenth car has no box.
    tracked = [row for place, (_, row) in enumerate(policies, 1) if place % 10]
    for name, rows in [("insurer.csv", [own for own, _ in policies]), ("telematics.csv", tracked)]:
        with Path(__file__).with_name(name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
