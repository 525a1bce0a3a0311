"""A subset of Slicer's decorator: node, bool, int, float, str and Path fields, and the widgets that they bind to."""

import typing
from dataclasses import dataclass
from pathlib import Path

import slicer

CONNECTORS = {  # the exact widget class: the types that it binds, its property and its change signal
    "QCheckBox": ((bool,), "checked", "toggled"),
    "QSpinBox": ((int,), "value", "valueChanged"),
    "QDoubleSpinBox": ((float,), "value", "valueChanged"),
    "QLineEdit": ((str,), "text", "textChanged"),
    "QComboBox": ((str, int, float), "currentIndex", "currentIndexChanged"),
    "ctkSliderWidget": ((float,), "value", "valueChanged"),
    "ctkPathLineEdit": ((Path,), "currentPath", "currentPathChanged"),
    "qMRMLNodeComboBox": ((slicer.vtkMRMLNode,), None, "currentNodeChanged"),
}


@dataclass
class WithinRange:
    minimum: float
    maximum: float

    def allows(self, value):
        return self.minimum <= value <= self.maximum


@dataclass
class Choice:
    choices: list

    def allows(self, value):
        return value in self.choices


class Field:
    def __init__(self, name, hint, default):
        self.kind, self.rule = typing.get_args(hint) if typing.get_origin(hint) is typing.Annotated else (hint, None)
        self.is_node = issubclass(self.kind, slicer.vtkMRMLNode)
        self.name, self.default = name, self.kind() if default is None and not self.is_node else default

    def __get__(self, owner, _=None):
        if self.is_node:
            return owner.parameterNode.GetNodeReference(self.name)
        if not owner.parameterNode.HasParameter(self.name):
            self.__set__(owner, self.default)
        text = owner.parameterNode.GetParameter(self.name)
        return text == "True" if self.kind is bool else self.kind(text)

    def __set__(self, owner, value):
        if not (isinstance(value, self.kind) or (self.is_node and value is None)):
            raise TypeError(f"{self.name} cannot be {value!r}")
        if self.rule and not self.rule.allows(value):
            raise ValueError(f"{self.name} cannot be {value!r}")
        if self.is_node:
            owner.parameterNode.SetNodeReferenceID(self.name, value.GetID() if value else None)
        else:
            owner.parameterNode.SetParameter(self.name, str(value))


class Wrapper:
    def __init__(self, node):
        self.parameterNode, self._showing = node, False
        for name in self._fields:
            getattr(self, name)  # writes the defaults

    def connectGui(self, ui):
        return [self._bind(w, name) for w in vars(ui).values() if (name := w.property("SlicerParameterName"))]

    def disconnectGui(self, tag):
        for signal, slot, observer in tag:
            signal.disconnect(slot)
            self.parameterNode.RemoveObserver(observer)

    def _bind(self, widget, name):
        kinds, attribute, signal_name = CONNECTORS[widget.className()]
        field = self._fields[name]
        if not issubclass(field.kind, kinds):
            raise RuntimeError(f"a {widget.className()} cannot show {name}")
        choices = field.rule.choices if widget.className() == "QComboBox" else None
        if field.is_node:
            widget.nodeTypes = [field.kind.__name__]
        elif choices:
            widget.clear()
            widget.addItems([str(choice) for choice in choices])
        elif field.rule:
            widget.setRange(field.rule.minimum, field.rule.maximum)

        def show(*_):
            value, self._showing = getattr(self, name), True
            if field.is_node:
                widget.setCurrentNode(value)
            else:
                shown = choices.index(value) if choices else value
                setattr(widget, attribute, str(shown) if isinstance(shown, Path) else shown)
            self._showing = False

        def store(value):
            if not self._showing:
                setattr(self, name, value if field.is_node else choices[value] if choices else field.kind(value))

        show()
        signal = getattr(widget, signal_name)
        signal.connect(store)
        return signal, store, self.parameterNode.AddObserver("ModifiedEvent", show)


def parameterNodeWrapper(declaration):
    hints = typing.get_type_hints(declaration, include_extras=True)
    fields = {name: Field(name, hint, getattr(declaration, name, None)) for name, hint in hints.items()}
    return type(declaration.__name__, (Wrapper,), {**fields, "_fields": fields})
