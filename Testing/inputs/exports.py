"""CT series and structure sets as scanners and planning systems export them."""

import random
import uuid

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.valuerep import DSfloat

from anatomykit.image import Grid, Image

NAME, PATIENT_ID, BORN = "Sjöberg^Ingrid", "PX4471902", "19570312"
SECRETS = ("Sjöberg", "berg", "Ingrid", PATIENT_ID, BORN)


def new_uid():
    return f"2.25.{uuid.uuid4().int}"


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def decimals(values):
    return [DSfloat(round(float(value), 6), auto_format=True) for value in values]


def noise(shape=(6, 7, 9), spacing=(2.5, 0.8, 0.7), seed=0):
    array = np.random.default_rng(seed).integers(-1024, 3000, shape, np.int16)
    return Image(array, Grid.upright(shape, spacing, (-30, 12, 800)))


def identity(**elements):
    """What the files of one series share."""
    return {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": NAME,
        "PatientID": PATIENT_ID,
        "PatientBirthDate": BORN,
        "StudyInstanceUID": "2.25.1",
        "StudyDate": "20200102",
        "StudyTime": "101500",
        "StudyID": "1",
        "SeriesInstanceUID": new_uid(),
        "FrameOfReferenceUID": new_uid(),
        "SeriesNumber": 2,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        **elements,
    }


def geometry(grid):
    directions = (grid.affine[:3, :3] / grid.spacing).T
    return {
        "ImageOrientationPatient": decimals([*directions[2], *directions[1]]),
        "PixelSpacing": decimals(grid.spacing[1:]),
    }


def save(dataset, path, syntax=uid.ExplicitVRLittleEndian):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.ensure_file_meta()
    if syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    else:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(image, folder, syntax=uid.ExplicitVRLittleEndian, each=lambda k: {}, **elements):
    """12 bits and an intercept, in files whose names and numbers are out of order. Returns them by slice."""
    shared, count = identity(**elements), len(image.array)
    numbers, paths = random.Random(0).sample(range(count), count), []
    for k, number in enumerate(numbers):
        dataset = item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID=new_uid(), InstanceNumber=number + 1)
        stored = (image.array[k].astype(int) + 1024).astype(np.uint16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 12, generate_instance_uid=False)
        dataset.ImagePositionPatient = decimals(image.grid.to_world([k, 0, 0]))
        dataset.update({"RescaleSlope": 1, "RescaleIntercept": -1024, "SliceThickness": 3, **geometry(image.grid)})
        dataset.update(shared | each(k))
        paths.append(save(dataset, folder / f"S{shared['SeriesNumber']}I{number:04}", syntax))
    return paths


def write_enhanced(image, path, syntax=uid.ExplicitVRLittleEndian, slices=None, drift=1, **elements):
    """One file, whose frames are out of order and each have an intercept of their own."""
    count, plane = len(image.array), geometry(image.grid)
    slices = slices or random.Random(0).sample(range(count), count)
    dataset = item(SOPClassUID=uid.EnhancedCTImageStorage, SOPInstanceUID=new_uid(), **identity(**elements))
    stored = np.array([image.array[k].astype(int) + 1024 + drift * k for k in slices], np.uint16)
    dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=plane["ImageOrientationPatient"])],
            PixelMeasuresSequence=[
                item(PixelSpacing=plane["PixelSpacing"], SliceThickness=decimals(image.grid.spacing)[0])
            ],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=decimals(image.grid.to_world([k, 0, 0])))],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-1024 - drift * k)],
        )
        for k in slices
    ]
    return save(dataset, path, syntax)


def rectangle(grid, k, rows, columns):
    """The contour around the voxels [k, rows[0]:rows[1], columns[0]:columns[1]]."""
    corners = [(rows[0], columns[0]), (rows[0], columns[1]), (rows[1], columns[1]), (rows[1], columns[0])]
    return grid.to_world([(k, row - 0.5, column - 0.5) for row, column in corners])


def write_rtstruct(path, rois, scan):
    """`rois` gives each name's contours, and `scan` is the header of one of the slices."""
    dataset = item(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID=new_uid(), **identity(Modality="RTSTRUCT"))
    del dataset.FrameOfReferenceUID, dataset.ImageType
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=scan.SeriesInstanceUID)])
    dataset.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=scan.FrameOfReferenceUID, RTReferencedStudySequence=[study])
    ]
    dataset.StructureSetROISequence = [item(ROINumber=n, ROIName=name) for n, name in enumerate(rois, 1)]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=n, ROIDisplayColor=[255, 0, 51], ContourSequence=list(map(_contour, contours)))
        for n, contours in enumerate(rois.values(), 1)
    ]
    dataset.RTROIObservationsSequence = [item(ReferencedROINumber=n + 1) for n in range(len(rois))]
    return save(dataset, path, uid.ImplicitVRLittleEndian)


def _contour(points):
    kind = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
    return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=decimals(np.ravel(points)))
