import numpy as np
import pytest

from lmcore import views
from lmcore.engine import dy
from lmcore.nn.optimisers import OPTIMISERS
from lmcore.nn.parameters import Parameters


@pytest.mark.parametrize(
    ("uses_views", "dense"), [(views.LAYOUT_VERIFIED, False), (views.LAYOUT_VERIFIED, True), (False, False)]
)
@pytest.mark.parametrize(
    ("name", "trainer_name", "rate"),
    [("adam", "AdamTrainer", 1e-3), ("adagrad", "AdagradTrainer", 0.1), ("sgd", "SimpleSGDTrainer", 0.1)],
)
def test_optimiser_matches_dynet_trainer(monkeypatch, uses_views, dense, name, trainer_name, rate):
    """Odd steps scale the loss enough to trigger clipping. The table's last row is never looked up."""
    monkeypatch.setattr(views, "LAYOUT_VERIFIED", uses_views)
    parameters = Parameters(1)
    matrix, table = parameters.add_matrix("matrix", 3, 4), parameters.add_lookup_table("table", 6, 3)
    initial_table, optimiser = table.value.copy(), OPTIMISERS[name](parameters, dense=dense)
    collection = dy.ParameterCollection()
    dynet_matrix = collection.parameters_from_numpy(parameters.weights["matrix"].value.T.copy())
    dynet_table = collection.add_lookup_parameters((6, 3))
    dynet_table.init_from_array(table.value)
    trainer = getattr(dy, trainer_name)(collection)
    trainer.set_sparse_updates(not dense)
    for step in range(12):
        rows, scale = np.array([step % 5, 2, 2]), 30.0 if step % 2 else 0.1
        parameters.new_graph()
        parameters.backward(dy.sum_batches(dy.squared_norm(matrix * table.lookup(rows) - 1.0)) * scale)
        optimiser.step(rate)
        dy.renew_cg()
        (dy.sum_batches(dy.squared_norm(dynet_matrix * dy.lookup_batch(dynet_table, rows) - 1.0)) * scale).backward()
        trainer.update()
    np.testing.assert_allclose(parameters.weights["matrix"].value, dynet_matrix.as_array().T, atol=1e-5)
    np.testing.assert_allclose(table.value, dynet_table.as_array(), atol=1e-5)
    assert (table.value != initial_table).any(axis=1).tolist() == [True] * 5 + [False]
