import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import host
from host.fixtures import run_in_new_host

NOT_IN_SLICER = ["torch", "sklearn", "click", "filelock", "jinja2", "matplotlib", "nibabel", "nrrd", "tqdm", "maxflow"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The modules' folder, as CMake installs it."""
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts")) or shutil.which("cmake")
    if not (cmake and any(map(shutil.which, ["c++", "cl"]))):
        pytest.skip("configuring the extension needs CMake and a C++ compiler")
    build, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("installed")
    configure = ["-S", host.CHECKOUT, "-B", build, f"-DSlicer_DIR={Path(host.__file__).with_name('cmake')}"]
    for arguments in (configure, ["--install", build, "--prefix", prefix]):
        done = subprocess.run([cmake, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    return prefix / "lib/qt-scripted-modules"


def files_in(folder):
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {path.as_posix() for path in paths if not any(p.startswith((".", "__pyc")) for p in path.parts)}


def test_every_file_of_every_module_is_installed(installed):
    shipped = {name for folder in host.module_folders() for name in files_in(folder) if ".egg-info/" not in name}
    assert {"anatomykit/results/templates/page.html", "Resources/UI/MultiAtlasSeg.ui"} < shipped
    assert files_in(installed) == shipped - {"CMakeLists.txt"} | {"anatomykit_slicer/pyproject.toml"}


def test_the_installed_layout_runs_with_the_checkout_out_of_reach(installed, tmp_path):
    printed = run_in_new_host(
        f"""
        import pathlib, host
        sys.path[:] = [path for path in sys.path if not path.endswith("AnatomyKitCore")]
        host.start(pathlib.Path({str(installed)!r}), main_window=False)
        import anatomykit, slicer
        from anatomykit.atlas.phantom import make_phantom
        from anatomykit.image import write_image, write_segmentation
        from anatomykit_slicer.jobs import Job
        from anatomykit_slicer.process import worker
        from slicer_base import worker_tasks

        image, labels = make_phantom(1, spacing=6)
        write_image(image, "a.nrrd")
        write_segmentation(labels, "a.seg.nrrd")
        logic = slicer.util.getModuleWidget("MultiAtlasSeg").logic
        logic.build(".", "model")
        result = logic.segment(slicer.util.loadVolume("a.nrrd"), "model")
        assert abs(float(logic.volumesTable(result).GetCellText(0, 1)) / labels.volume_ml(1) - 1) < 0.1
        assert "torch" not in sys.modules
        print(Job(worker.call(worker_tasks.identify)).wait()[1])
        ours = ("anatomykit", "AnatomyKit", "MultiAtlasSeg")
        print(*[module.__file__ for name, module in sys.modules.items() if name.startswith(ours)], sep="\\n")
        """,
        tmp_path,
    )
    files = printed.splitlines()
    assert len(files) > 20 and [file for file in files if not Path(file).is_relative_to(installed)] == []


@pytest.mark.parametrize("order", [1, -1])
def test_a_checkout_opens_in_any_order_with_only_what_slicer_bundles(order, tmp_path):
    printed = run_in_new_host(
        f"""
        import host
        sys.modules.update(dict.fromkeys({NOT_IN_SLICER}))  # importing one of these now fails
        sys.path[:] = [path for path in sys.path if not path.endswith("AnatomyKitCore")]
        host.start(*host.module_folders()[::{order}])
        from host import dialect, user
        import slicer
        for folder in host.module_folders():
            if not slicer.util.getModule(folder.name).hidden:
                print(type(user.open_module(folder.name)).__name__)
        assert not dialect.escaped_errors, dialect.escaped_errors
        """,
        tmp_path,
    )
    assert "MultiAtlasSegWidget" in printed.split()


def test_each_module_has_an_icon_and_the_catalogue_entry_agrees_with_cmake():
    for folder in host.module_folders():
        assert (folder / f"Resources/Icons/{folder.name}.png").read_bytes().startswith(b"\x89PNG")
    entry = json.loads((host.CHECKOUT / "AnatomyKit.json").read_text())
    assert f'set(EXTENSION_CATEGORY "{entry["category"]}")' in (host.CHECKOUT / "CMakeLists.txt").read_text()
