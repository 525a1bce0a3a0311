"""What a result node remembers, in the scene: where it came from, its numbers and its warnings."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Self

import slicer
from slicer.i18n import tr as _

from anatomykit import InputError
from anatomykit.errors import blaming

RECORD_VERSION = 1
APPLICATION = "AnatomyKit.Application"
RECORD = "AnatomyKit.Record"
HISTORY = "AnatomyKit.History"
INPUT_ROLE = "AnatomyKit.Input"
TABLE_ROLE = "AnatomyKit.Table"
PLOT_ROLE = "AnatomyKit.Plot"


@dataclass(frozen=True)
class Result:
    """The main node of a result. `record` is JSON: "summary" as in `result.json`, and what the module adds."""

    node: slicer.vtkMRMLNode

    @classmethod
    def create(
        cls,
        application: str,
        node: slicer.vtkMRMLNode,
        source: slicer.vtkMRMLNode | None,
        table: slicer.vtkMRMLTableNode | None = None,
        plot: slicer.vtkMRMLPlotChartNode | None = None,
        *others: slicer.vtkMRMLNode,
    ) -> Result:
        """Group the nodes in a folder under `source`, and hide that input's earlier results, which all stay."""
        for earlier in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
            if source and cls.of(earlier, application) and cls(earlier).source is source:
                earlier.SetDisplayVisibility(False)
        node.SetAttribute(APPLICATION, application)
        for role, other in {INPUT_ROLE: source, TABLE_ROLE: table, PLOT_ROLE: plot}.items():
            node.SetNodeReferenceID(role, other and other.GetID())
        tree = slicer.mrmlScene.GetSubjectHierarchyNode()

        def item(each: slicer.vtkMRMLNode) -> int:
            return tree.GetItemByDataNode(each) or tree.CreateItem(tree.GetSceneItemID(), each)

        folder = tree.CreateFolderItem(item(source) if source else tree.GetSceneItemID(), node.GetName())
        for each in filter(None, (node, table, plot, *others)):
            tree.SetItemParent(item(each), folder)
        return cls(node)

    @classmethod
    def of(cls, node: slicer.vtkMRMLNode | None, application: str) -> Result | None:
        return cls(node) if node and node.GetAttribute(APPLICATION) == application else None

    @classmethod
    def required(cls, node: slicer.vtkMRMLNode | None, application: str) -> Self:
        if not cls.of(node, application):
            name = node.GetName() if node else _("Result")
            raise InputError(name, _("it did not come from this module"), _("press Apply"))
        return cls(node)

    @property
    def source(self) -> slicer.vtkMRMLNode | None:
        return self.node.GetNodeReference(INPUT_ROLE)

    @property
    def table(self) -> slicer.vtkMRMLTableNode | None:
        return self.node.GetNodeReference(TABLE_ROLE)

    @property
    def plot(self) -> slicer.vtkMRMLPlotChartNode | None:
        return self.node.GetNodeReference(PLOT_ROLE)

    @property
    def record(self) -> dict[str, Any]:
        with blaming(self.node.GetName(), _("its record is damaged"), _("press Apply for a new result")):
            record: dict[str, Any] = json.loads(self.node.GetAttribute(RECORD))
            if record["version"] > RECORD_VERSION:
                raise InputError(self.node.GetName(), _("a later release made it"), _("update AnatomyKit"))
        return record

    @property
    def history(self) -> str:
        """The unedited labels, as `worker.edits.History` writes them."""
        return self.node.GetAttribute(HISTORY) or ""

    @property
    def warnings(self) -> list[str]:
        return self.record["summary"]["warnings"]

    def remember(self, record: dict[str, Any], history: str | None = None) -> None:
        with slicer.util.NodeModify(self.node):
            self.node.SetAttribute(RECORD, json.dumps({**record, "version": RECORD_VERSION}))
            self.node.SetAttribute(HISTORY, history)
