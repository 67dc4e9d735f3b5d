from .engine import ProgressCallback as ProgressCallback
from .stan.toolchain import (
    compile_program as compile_program,
    ensure_redis_server as ensure_redis_server,
    is_program_compiled as is_program_compiled,
    is_toolchain_installed as is_toolchain_installed,
    list_programs as list_programs,
    read_cmdstan_version as read_cmdstan_version,
)
