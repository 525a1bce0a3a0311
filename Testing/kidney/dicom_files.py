"""Nuclear-medicine DICOM files, laid out as a dual-head camera writes them."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, NuclearMedicineImageStorage, generate_uid

NAME, PATIENT_ID = "Lindqvist^Alma", "190304-1234"
ANTERIOR = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
POSTERIOR = {"ImageOrientationPatient": [-1, 0, 0, 0, 0, -1]}


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def coded(value, meaning):
    return {"ViewCodeSequence": [item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning)]}


def write_nm(path, *frames, detectors=(ANTERIOR, POSTERIOR), pixel_mm=2.0, **fields):
    dataset = item(
        SOPClassUID=NuclearMedicineImageStorage,
        SOPInstanceUID=generate_uid(entropy_srcs=[str(path)]),
        StudyInstanceUID="1.2.3",
        Modality="NM",
        PatientName=NAME,
        PatientID=PATIENT_ID,
        ImageType=["ORIGINAL", "PRIMARY", "STATIC", "EMISSION"],
        PixelSpacing=[round(pixel_mm, 6)] * 2,
        DetectorVector=list(range(1, len(frames) + 1)),
        DetectorInformationSequence=[item(**detector) for detector in detectors],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(np.array(frames, np.uint16), "MONOCHROME2", 16, generate_instance_uid=False)
    dataset.update(fields)
    dataset.save_as(path, enforce_file_format=True)
    return path
