import numpy as np
import pytest

from lmcore import views
from lmcore.engine import constant, dy, value, view_gradient
from lmcore.nn.parameters import Parameters


@pytest.mark.skipif(not views.LAYOUT_VERIFIED, reason="this build copies through DyNet's public API")
def test_views_match_public_api(sample_floats):
    parameters = Parameters(1)
    matrix, table = parameters.add_matrix("matrix", 3, 4), parameters.add_lookup_table("table", 5, 3)
    parameters.assign_arrays({"matrix": sample_floats(3, 4), "table": sample_floats(5, 3)})
    parameters.new_graph()
    output_gradient = sample_floats(2, 4)
    embeddings = table.lookup(np.array([4, 1]))
    product = dy.cmult(matrix * embeddings, constant(output_gradient))
    parameters.backward(dy.sum_batches(dy.sum_elems(product)))
    weight = parameters.weights["matrix"]
    np.testing.assert_array_equal(weight.value, matrix.as_array().T)
    np.testing.assert_array_equal(weight.gradient, matrix.grad_as_array().T)
    np.testing.assert_array_equal(table.value, table.node.as_array())
    np.testing.assert_array_equal(table.gradient, table.node.grad_as_array())
    np.testing.assert_array_equal(value(product), product.npvalue().T)
    np.testing.assert_array_equal(view_gradient(embeddings), embeddings.gradient().T)
    np.testing.assert_allclose(weight.gradient, table.value[[4, 1]].T @ output_gradient, rtol=1e-5)
