import numpy as np

from infodirected_experiments import config, lab
from infodirected_experiments.backends import provenance


def test_source_change_invalidates_result_cache(tmp_path, monkeypatch):
    settings = config.build_settings(
        config.compose_config("horizon", f"cache={tmp_path}"), config.Settings
    )

    def get_cached_entropy():
        with lab.open_runner(settings) as runner:
            return runner.keep(np.random.SeedSequence).entropy

    initial_entropy = get_cached_entropy()
    assert get_cached_entropy() == initial_entropy
    for source in "library_source", "experiments_source":
        monkeypatch.setitem(provenance.get_versions(), source, "edited")
        assert get_cached_entropy() != initial_entropy
        monkeypatch.undo()
