"""The base of every module's description."""

from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

CORE = "AnatomyKitCore"


class AnatomyKitModule(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule", title: str, helpText: str) -> None:
        super().__init__(parent)
        parent.title = title
        parent.categories = ["AnatomyKit"]
        parent.dependencies = [CORE, "SampleData", "Segmentations", "SubjectHierarchy", "Tables", "Plots"]
        parent.contributors = ["AnatomyKit contributors"]
        parent.helpText = helpText
        parent.acknowledgementText = _("For research use; not a medical device.")

    def openPanel(self) -> Any:
        slicer.util.selectModule(self.moduleName)
        return slicer.util.getModuleWidget(self.moduleName)

    def addSample(self, name: str, load: Callable[[], object]) -> None:
        """A button in the Sample Data module, with this module's icon. Call it from `setup`."""
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="AnatomyKit",
            sampleName=name,
            uris="generated",
            fileNames=name,
            nodeNames=name,
            thumbnailFileName=self.resourcePath(f"Icons/{self.moduleName}.png"),
            customDownloader=lambda source: load(),
        )
