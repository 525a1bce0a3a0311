"""Tables, plots and markups from the library's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk

from anatomykit.image.grid import FLIP_RAS_LPS, apply_affine

Columns = Mapping[str, Sequence[Any]]


def addNode(className: str, name: str) -> slicer.vtkMRMLNode:
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))


def addTable(name: str, columns: Columns) -> slicer.vtkMRMLTableNode:
    node = addNode("vtkMRMLTableNode", name)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    fillTable(node, columns)
    return node


def fillTable(node: slicer.vtkMRMLTableNode, columns: Columns) -> None:
    """A column of numbers is numeric. One with a None is text, as a numeric column would show the gap as 0."""
    table = vtk.vtkTable()
    for title, values in columns.items():
        numeric = all(isinstance(value, int | float) for value in values)
        column = vtk.vtkDoubleArray() if numeric else vtk.vtkStringArray()
        column.SetName(title)
        for value in values:
            column.InsertNextValue(value if numeric else "" if value is None else str(value))
        table.AddColumn(column)
    node.SetAndObserveTable(table)


def addPlot(
    name: str, table: slicer.vtkMRMLTableNode, x: str, ys: Sequence[str], bars: bool = False
) -> slicer.vtkMRMLPlotChartNode:
    """Lines over the table's column `x`, or bars that it names."""
    chart = addNode("vtkMRMLPlotChartNode", name)
    chart.SetTitle(name)
    chart.SetXAxisTitle(x)
    chart.SetYAxisTitle(", ".join(ys))
    chart.SetLegendVisibility(len(ys) > 1)
    for y in ys:
        series = addNode("vtkMRMLPlotSeriesNode", y)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeBar if bars else series.PlotTypeScatter)
        (series.SetLabelColumnName if bars else series.SetXColumnName)(x)
        series.SetYColumnName(y)
        series.SetUniqueColor()
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def addPoints(name: str, points: Mapping[str, Sequence[float]]) -> slicer.vtkMRMLMarkupsFiducialNode:
    """Named points, given in LPS millimetres."""
    node = addNode("vtkMRMLMarkupsFiducialNode", name)
    node.CreateDefaultDisplayNodes()
    with slicer.util.NodeModify(node):
        for label, point in points.items():
            node.AddControlPoint(apply_affine(FLIP_RAS_LPS, point), label)
    return node


def pointsFromMarkups(node: slicer.vtkMRMLMarkupsNode) -> dict[str, np.ndarray]:
    """The placed points by name, in the world's LPS millimetres."""
    return {
        node.GetNthControlPointLabel(n): apply_affine(FLIP_RAS_LPS, list(node.GetNthControlPointPositionWorld(n)))
        for n in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
    }
