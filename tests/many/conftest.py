import numpy as np
import pandas as pd
import pytest

import tractable as tr


@pytest.fixture(scope="session")
def shops():
    """Twelve shops of unequal size, with their rows interleaved."""
    rng = np.random.default_rng(0)
    shop = rng.permutation(np.repeat([f"s{i:02}" for i in range(12)], rng.integers(8, 30, 12)))
    x = rng.normal(size=len(shop)).round(3)
    return pd.DataFrame({"shop": shop, "x": x, "y": rng.poisson(np.exp(1 + 0.4 * x))})


@pytest.fixture(scope="session")
def sales():
    """Makes the model. `on_build` is called with each group's label, in the process that builds it."""

    def make(on_build=lambda label: None, scale=2):
        @tr.model
        def sales(m, shop, x, y):
            on_build(str(shop.column.labels()[0]))
            m.a = tr.Normal(0, scale)
            m.b = tr.Normal(0, 1)
            m.y = tr.Poisson(np.exp(m.a + m.b * x), observed=y)

        return sales

    return make


@pytest.fixture(scope="session")
def serial(sales, shops):
    return tr.fit_many(sales(), shops, "shop", workers=1)
