"""Stand-ins for the CTK and qMRML widgets, limited to members that the real classes expose to Python."""

import slicer
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import Property, Qt, Signal


def stored(kind, name, default, changed=None):
    def write(self, value):
        self.__dict__["_" + name] = value
        if changed:
            getattr(self, changed)()

    return Property(kind, lambda self: self.__dict__.get("_" + name, default), write)


def _filled_with(widget, *children):
    layout = QtWidgets.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = Signal(object)
    _scene = None

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        self._scene = scene
        self.mrmlSceneChanged.emit(scene)


class qSlicerWidget(qMRMLWidget):
    isEntered = stored(bool, "isEntered", False)


class ctkCollapsibleButton(QtWidgets.QWidget):
    """A title bar over its children, which are cut off while it is collapsed."""

    BAR = 26
    text = stored(str, "text", "", "update")
    collapsed = stored(bool, "collapsed", False, "_fold")

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setContentsMargins(0, self.BAR, 0, 0)

    def _fold(self):
        self.setMinimumHeight(self.BAR if self.collapsed else 0)
        self.setMaximumHeight(self.BAR if self.collapsed else 2**24 - 1)

    def paintEvent(self, event):
        painter, bar = QtGui.QPainter(self), self.rect()
        bar.setHeight(self.BAR)
        painter.fillRect(bar, self.palette().midlight())
        arrow = (
            "\N{BLACK RIGHT-POINTING SMALL TRIANGLE}" if self.collapsed else "\N{BLACK DOWN-POINTING SMALL TRIANGLE}"
        )
        painter.drawText(bar, Qt.AlignVCenter, f"  {arrow} {self.text}")


class ctkSliderWidget(QtWidgets.QDoubleSpinBox):
    pass


class ctkPathLineEdit(QtWidgets.QWidget):
    currentPathChanged = Signal(str)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    filters = stored(str, "filters", "")
    nameFilters = stored("QStringList", "nameFilters", [])
    options = stored(str, "options", "")
    showHistoryButton = stored(bool, "showHistoryButton", True)
    sizeAdjustPolicy = stored(str, "sizeAdjustPolicy", "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        _filled_with(self, self._edit, QtWidgets.QToolButton(text="..."))
        self._edit.textChanged.connect(self.currentPathChanged)


class qMRMLNodeComboBox(qMRMLWidget):
    currentNodeChanged = Signal(object)
    nodeTypes = stored("QStringList", "nodeTypes", [], "_refresh")
    noneEnabled = stored(bool, "noneEnabled", False, "_refresh")
    showChildNodeTypes = stored(bool, "showChildNodeTypes", True, "_refresh")
    addEnabled = stored(bool, "addEnabled", True)
    removeEnabled = stored(bool, "removeEnabled", True)
    renameEnabled = stored(bool, "renameEnabled", False)
    currentNodeID = Property(str, lambda self: self._selected or "")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._selected, self._box = None, QtWidgets.QComboBox()
        _filled_with(self, self._box)
        self._box.currentIndexChanged.connect(self._announce)
        self.setEnabled(False)  # the real one stays grey until it is given a scene

    def setMRMLScene(self, scene):
        super().setMRMLScene(scene)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            scene.AddObserver(event, self._refresh)
        self.setEnabled(True)
        self._refresh()

    def _accepts(self, node):
        matches = node.IsA if self.showChildNodeTypes else node.GetClassName().__eq__
        return not node.GetHideFromEditors() and any(map(matches, self.nodeTypes))

    def _refresh(self, *_):
        if self._scene is None or self._scene.IsBatchProcessing():
            return
        self._box.blockSignals(True)
        self._box.clear()
        if self.noneEnabled:
            self._box.addItem("None", None)
        for node in filter(self._accepts, self._scene.GetNodes()):
            self._box.addItem(node.GetName(), node.GetID())
        self._box.setCurrentIndex(max(0, self._box.findData(self._selected)))
        self._box.blockSignals(False)
        self._announce()

    def _announce(self, *_):
        if self._box.currentData() != self._selected:
            self._selected = self._box.currentData()
            self.currentNodeChanged.emit(self.currentNode())

    def currentNode(self):
        return self._scene.GetNodeByID(self._selected) if self._selected else None

    def setCurrentNode(self, node):
        self._box.setCurrentIndex(self._box.findData(node.GetID()) if node else (0 if self.noneEnabled else -1))


class qMRMLTableView(QtWidgets.QTableView):
    def __init__(self, parent=None):
        super().__init__(parent)
        self._node, self._observer, self._cells = None, None, QtGui.QStandardItemModel()
        self.setModel(self._cells)

    def setMRMLScene(self, scene):
        pass

    def mrmlTableNode(self):
        return self._node

    def setMRMLTableNode(self, node):
        if self._node:
            self._node.RemoveObserver(self._observer)
        self._node, self._observer = node, node and node.AddObserver("ModifiedEvent", self._refresh)
        self._refresh()

    def _refresh(self, *_):
        self._cells.clear()
        if node := self._node:
            columns = range(node.GetNumberOfColumns())
            self._cells.setHorizontalHeaderLabels([node.GetColumnName(column) for column in columns])
            for row in range(node.GetNumberOfRows()):
                self._cells.appendRow([QtGui.QStandardItem(node.GetCellText(row, column)) for column in columns])


class qMRMLSegmentEditorWidget(qMRMLWidget):
    """Selection and undo go to the real editor logic. It has no effects: those are Qt classes."""

    def __init__(self, parent=None):
        super().__init__(parent)
        logic = self._logic = slicer.vtkSlicerSegmentEditorLogic()
        logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        logic.SetSegmentationHistory(slicer.vtkSegmentationHistory())
        self.setMRMLSegmentEditorNode = logic.SetSegmentEditorNode
        self.setSegmentationNode, self.segmentationNode = logic.SetSegmentationNode, logic.GetSegmentationNode
        self.setSourceVolumeNode, self.sourceVolumeNode = logic.SetSourceVolumeNode, logic.GetSourceVolumeNode
        self.setCurrentSegmentID, self.currentSegmentID = logic.SetCurrentSegmentID, logic.GetCurrentSegmentID
        self.saveStateForUndo, self.undo, self.redo = logic.SaveStateForUndo, logic.Undo, logic.Redo

    def setMRMLScene(self, scene):
        self._logic.SetMRMLScene(scene)
        super().setMRMLScene(scene)


ALL = {name: kind for name, kind in globals().items() if name.startswith(("ctk", "qMRML", "qSlicer"))}
