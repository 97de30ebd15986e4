"""The paper's studies as one document: tables, figures, and the published claims beside ours."""

from .assemble import diagnosis_document, paper_document
from .document import Document
from .findings import Findings, Forces, condition_label
from .measurements import Diagnosis, ForceErrors, Scorer

__all__ = [
    "Diagnosis",
    "Document",
    "Findings",
    "ForceErrors",
    "Forces",
    "Scorer",
    "condition_label",
    "diagnosis_document",
    "paper_document",
]
