import ast

# A package may import only those before it.
IMPORT_ORDER = """errors extras console files manifest cache runtime compat text config layers data models decoding
    engines translation evaluation reporting training experiments interop serving cli"""


def test_packages_import_only_earlier_packages(repository_root):
    packages = IMPORT_ORDER.split()
    for index, package in enumerate(packages):
        for path in [
            *repository_root.glob(f"keras_nmt/{package}.py"),
            *repository_root.glob(f"keras_nmt/{package}/**/*.py"),
        ]:
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("keras_nmt."):
                    assert packages.index(node.module.split(".")[1]) <= index, f"{path} imports {node.module}"
