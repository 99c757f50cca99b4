from tests.proofs.conftest import _own_data_folder  # noqa: F401
