import re
import shutil
from pathlib import Path

import pytest

from anatomykit.atlas.phantom import make_phantom
from anatomykit.image import write_image, write_segmentation

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("page", "printed"), [("atlas.md", r"liver \d{3}\.\d+"), ("registration.md", r"0\.[5-9]\d* \[\[")]
)
def test_the_python_examples_run(page, printed, atlas_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(atlas_folder, "atlases")
    image, labels = make_phantom(0, spacing=7)
    write_image(image, "scan.nii.gz")
    write_segmentation(labels, "corrected.seg.nrrd")
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)), {})
    assert re.match(printed, capsys.readouterr().out)


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
