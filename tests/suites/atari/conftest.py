import pytest


@pytest.fixture(params=["core", "ALE"])
def either_emulator(request, monkeypatch):
    """ALE under the tuned stages is what an install without the core runs."""
    if request.param == "ALE":
        monkeypatch.setattr("envloom.suites.atari.core_problem", lambda game=None: "a test asks")
