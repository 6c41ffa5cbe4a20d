import pytest

from ganline.metrics.diagnostics import list_metric_warnings


@pytest.mark.parametrize(("distance", "warning_count"), [(38.3, 1), (18.0, 0)])
def test_a_dinov2_distance_above_the_inputs_is_reported_even_if_kid_improves(distance, warning_count):
    metrics = {"kid": 0.08, "kid_unchanged": 0.11, "dinov2_kid": distance, "dinov2_kid_unchanged": 21.2}
    assert sum("by DINOv2" in warning for warning in list_metric_warnings(metrics)) == warning_count
