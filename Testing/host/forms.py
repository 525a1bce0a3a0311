"""Loading `.ui` files that use Slicer's and CTK's widgets."""

import xml.etree.ElementTree as ET

from PySide6 import QtCore, QtUiTools

from host import dialect, widgets


class UiLoader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in widgets.ALL:
            if class_name not in self.availableWidgets():
                dialect.escaped_errors.append(NotImplementedError(f"no stand-in for {class_name}"))
            return super().createWidget(class_name, parent, name)
        widget = widgets.ALL[class_name](parent)
        widget.setObjectName(name)
        return widget

    def load(self, file):
        form = ET.fromstring(file.readAll().data())
        for widget in form.iter("widget"):
            _check_properties(widget)
        connections = form.findall("connections/connection")  # Qt cannot resolve vtkMRMLScene* here
        for group in form.findall("connections"):
            form.remove(group)
        buffer = QtCore.QBuffer()
        buffer.setData(ET.tostring(form))
        root = super().load(buffer)
        named = {child.objectName(): child for child in [root, *root.findChildren(QtCore.QObject)]}
        for link in connections:
            signal, slot = (link.findtext(tag).split("(")[0] for tag in ("signal", "slot"))
            getattr(named[link.findtext("sender")], signal).connect(getattr(named[link.findtext("receiver")], slot))
        return root


def _check_properties(widget):
    """Qt would take a misspelt property as a dynamic one. CTK's enumerations become text, as no stand-in has them."""
    kind = widgets.ALL.get(widget.get("class"))
    for entry in widget.findall("property") if kind else []:
        if entry.get("stdset") != "0" and kind.staticMetaObject.indexOfProperty(entry.get("name")) < 0:
            raise AttributeError(f"{kind.__name__} has no property {entry.get('name')}")
        if (entry[0].text or "").startswith("ctk"):
            entry[0].tag = "string"
