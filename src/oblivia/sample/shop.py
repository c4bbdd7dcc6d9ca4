"""The shop's tables. They come from one seed, so the manual can quote them."""

import random
from datetime import date, timedelta

Table = list[dict[str, str | int | float]]

CUSTOMERS, SHOPPERS, WRITERS, ASKING = 3000, 1000, 300, 40

_FEES = {"basic": 9.0, "plus": 19.0, "family": 29.0}
_REGIONS = ("north", "south", "east", "west")
_AISLES, _ITEMS_AN_AISLE = ("tea", "coffee", "baking", "garden", "toys", "books"), 25
_FIRST_DAY, _DAYS = date(2021, 1, 1), 1800
_THINGS = ("kettle", "parcel", "lamp", "order", "gift box", "book", "teapot", "plant")
_REMARKS = {
    "unhappy": ("came late", "arrived broken", "was the wrong one", "never came", "was charged twice"),
    "happy": ("came early", "is lovely", "works well", "was well packed", "was a bargain"),
}
_CLOSINGS = ("Please reply soon.", "Thank you.", "That is all.", "I thought you should know.")


def tables() -> dict[str, Table]:
    draw = random.Random(0)
    ids = [f"C{1001 + number}" for number in range(CUSTOMERS)]
    return {
        "customers": [_customer(person, draw) for person in ids],
        "orders": [line for person in ids[:SHOPPERS] for line in _orders(person, draw)],
        "tickets": [_ticket(person, draw) for person in ids[:WRITERS] for _ in range(2)],
        "erasure_requests": [{"customer_id": person} for person in ids[100 : 100 + ASKING]],
    }


def _customer(person: str, draw: random.Random) -> dict[str, str | int | float]:
    sex, plan, day = draw.choice(("female", "male")), draw.choice(tuple(_FEES)), draw.randrange(_DAYS)
    age, calls = draw.randint(18, 80), int(draw.expovariate(0.5))
    # Visits betray the sex, which gives a censor something to hide.
    visits = max(0, round(draw.gauss(14 if sex == "female" else 8, 4)))
    risk = 0.55 * calls - 0.12 * visits + day / 700 - _FEES[plan] / 15 + draw.gauss(0, 0.9)
    return {
        "customer_id": person,
        "signed_up": (_FIRST_DAY + timedelta(days=day)).isoformat(),
        "plan": plan,
        "region": draw.choice(_REGIONS),
        "sex": sex,
        "age": age,
        "visits": visits,
        "support_calls": calls,
        "yearly_spend": round(12 * _FEES[plan] + 9 * visits + age + draw.gauss(0, 20), 2),
        "churned": "yes" if risk > 0.4 else "no",
    }


def _orders(person: str, draw: random.Random) -> Table:
    """Mostly from one aisle, so that a recommender has something to learn."""
    aisles = [draw.choice(_AISLES)] * 20 + list(_AISLES)
    numbers = (1 + int(_ITEMS_AN_AISLE * draw.random() ** 2) for _ in range(draw.randint(4, 16)))
    return [{"customer_id": person, "item": f"{draw.choice(aisles)}-{number:02}"} for number in numbers]


def _ticket(person: str, draw: random.Random) -> dict[str, str | int | float]:
    mood = draw.choice(tuple(_REMARKS))
    text = f"My {draw.choice(_THINGS)} {draw.choice(_REMARKS[mood])}. {draw.choice(_CLOSINGS)}"
    return {"customer_id": person, "text": f"{text} Order {draw.randint(10_000, 99_999)}.", "mood": mood}
