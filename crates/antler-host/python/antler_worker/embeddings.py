"""Runs the embedding function that the project configures as `store.index.embed`."""

from langchain_core.embeddings import Embeddings
from langgraph.store.base.embed import ensure_embeddings

from .project import Project
from .wire import Call, Message


def load(project: Project, reference: str) -> Embeddings:
    """`reference` is either the import path of an object, or a LangChain `provider:model` string."""
    location = reference.partition(":")[0]
    is_object = "." in location or (project.folder / f"{location}.py").exists()
    return ensure_embeddings(project.resolve(reference) if is_object else reference)


async def serve_embed(project: Project, _: Call, request: Message) -> Message:
    return Message("result", await project["store.index.embed"].aembed_documents(request.head["texts"]))
