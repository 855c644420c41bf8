from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination


class Paging(LimitOffsetPagination):
    class Input(Schema):
        limit: int = Field(100, ge=1, le=1000, description="How many items to return")
        offset: int = Field(0, ge=0, le=2**53, description="How many items to skip")
