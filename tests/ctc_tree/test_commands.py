from tests.helpers import assert_usage_error


def test_load_model_rejects_tree_output_for_flat_decoder(ctc_runs, toy):
    message = assert_usage_error("ctc_tree.reconstruct", ctc_runs["flat-ae"], toy / "dev.conllu", "--draw")
    assert "builds no trees" in message
