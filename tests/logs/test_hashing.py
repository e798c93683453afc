"""A service and the warehouse must recognise the same forgotten ids."""

import random

import duckdb

from liftgate.logs.hashing import salted_hash, salted_hash_sql


def test_python_and_sql_give_the_same_hash():
    dice = random.Random(0)
    with duckdb.connect() as connection:
        for _ in range(50):
            salt, value = ("".join(dice.choices("aZ0 '\"\\%é日🙂\n", k=dice.randrange(12))) for _ in range(2))
            (in_sql,) = connection.execute(f"select {salted_hash_sql(salt, '?')}", [value]).fetchone()
            assert in_sql == salted_hash(salt, value)
