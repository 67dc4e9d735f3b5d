"""The pages of departments, terms, programmes and offerings."""

from fastapi import APIRouter

from raterlens_backend.web.pages import departments, offerings, programmes, terms

router = APIRouter()
for module in (departments, terms, programmes, offerings):
    router.include_router(module.router)
