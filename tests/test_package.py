"""The package as a whole: what a wheel holds, and which way imports point."""

import ast
import shutil
import subprocess
import sys
import zipfile

from tests.support import ROOT

LAYERS = ["kernels", "engine", "exporters", "pipelines"]


def source_files(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def test_the_wheel_holds_every_source_file_and_nothing_else(tmp_path):
    for name in LAYERS:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {f"segmill/{path.relative_to(ROOT)}" for folder in LAYERS for path in source_files(folder)}
    assert not (ROOT / "kernels" / "__init__.py").exists()  # it would hide Hugging Face's package of that name


def test_imports_point_one_way():
    for depth, folder in enumerate(LAYERS):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    assert not getattr(node, "level", 0), f"{path} has a relative import"
                    for alias in node.names:
                        package, layer, *_ = f"{getattr(node, 'module', alias.name)}.{alias.name}".split(".")
                        assert package != "segmill" or layer in LAYERS[: depth + 1], f"{path} imports {layer}"
