"""The hidden module that carries the `anatomykit` and `anatomykit_slicer` packages for the others."""

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule


class AnatomyKitCore(ScriptedLoadableModule):
    def __init__(self, parent: "slicer.qSlicerScriptedLoadableModule") -> None:
        super().__init__(parent)
        parent.title = "AnatomyKit Core"
        parent.categories = ["AnatomyKit"]
        parent.contributors = ["AnatomyKit contributors"]
        parent.helpText = _("The library that AnatomyKit's modules share.")
        parent.acknowledgementText = ""
        parent.hidden = True
        del slicer.selfTests[self.moduleName]  # it has none of its own


def runSelfTests() -> None:
    """Run every module's self-tests, then close Slicer with status 0 if they all passed."""
    from anatomykit_slicer import selftest

    slicer.util.exit(0 if selftest.runAll() else 1)
