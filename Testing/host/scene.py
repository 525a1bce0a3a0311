"""The real scene and module logics. Slicer's readers and writers are Qt classes, so file IO is wired here."""

from pathlib import Path
from types import SimpleNamespace

import slicer
import vtk

LOGIC_CLASSES = {
    "Colors": "vtkMRMLColorLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Transforms": "vtkSlicerTransformLogic",
}


class FileIO:
    def fileType(self, path):
        return "SceneFile" if str(path).endswith(".mrb") else "VolumeFile"

    def loadNodes(self, file_type, properties, loaded, messages):
        path = properties["fileName"]
        name = properties.get("name") or Path(path).name.split(".")[0]
        modules, options = slicer.modules, int(properties.get("labelmap", 0))
        if file_type == "SceneFile":
            return slicer.mrmlScene.ReadFromMRB(path, bool(properties.get("clear")), messages)
        node = {
            "VolumeFile": lambda: modules.volumes.logic().AddArchetypeVolume(path, name, options),
            "SegmentationFile": lambda: modules.segmentations.logic().LoadSegmentationFromFile(path, True, name),
            "MarkupsFile": lambda: slicer.mrmlScene.GetNodeByID(modules.markups.logic().LoadMarkups(path, name)),
            "SequenceFile": lambda: modules.sequences.logic().AddSequence(path),
            "TableFile": lambda: modules.tables.logic().AddTable(path, name),
            "TransformFile": lambda: modules.transforms.logic().AddTransform(path, slicer.mrmlScene),
        }[file_type]()
        if node:
            loaded.AddItem(node)
        return node is not None

    def fileWriterFileType(self, node, *extension):
        return "Node"

    def saveNodes(self, file_type, properties, messages):
        path = str(properties["fileName"])
        if file_type == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(path, None, messages)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode(path)
        node.GetStorageNode().SetFileName(path)
        return bool(node.GetStorageNode().WriteData(node))


def start(temporary_path):
    """Make `slicer.mrmlScene` and `slicer.modules`, and give the application logic."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    slicer.modules = SimpleNamespace()
    app_logic = slicer.vtkSlicerApplicationLogic()
    app_logic.SetTemporaryPath(temporary_path)
    app_logic.SetMRMLScene(scene)
    app_logic.SetSliceLogics(vtk.vtkCollection())
    for kind in (slicer.vtkMRMLCrosshairNode, slicer.vtkMRMLInteractionNode, slicer.vtkMRMLSelectionNode):
        scene.AddNode(kind())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    cache, data_io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()  # an .mrb is unpacked into the cache
    cache.SetRemoteCacheDirectory(str(Path(temporary_path) / "cache"))
    data_io.SetCacheManager(cache)
    scene.SetDataIOManager(data_io)
    scene.SetCacheManager(cache)
    for name, kind in LOGIC_CLASSES.items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(app_logic)
        app_logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda found=logic: found))
    terminologies = slicer.vtkSlicerTerminologiesModuleLogic()  # given a scene, it would miss the stock lists
    slicer.modules.terminologies = SimpleNamespace(logic=lambda: terminologies)
    slicer.modules.colors.logic().AddDefaultColorNodes()
    return app_logic
