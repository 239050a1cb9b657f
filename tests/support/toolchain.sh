# shellcheck shell=sh
# The host tools that ./dev requires, and its Python environment. meson.build checks the C compiler.

python_version=$(cat "$PATCHD_ROOT/.python-version")
requirements=$PATCHD_ROOT/tests/support/requirements.txt
python_environment=$PATCHD_CACHE/python-$python_version-$(sha256sum <"$requirements" | cut -c 1-8)
export PYTHON="$python_environment/bin/python"

# require_version NAME MINIMUM COMMAND...: exits unless the first version number that COMMAND prints
# is MINIMUM or later.
require_version() {
    tool_name=$1 minimum_version=$2
    shift 2
    actual_version=$("$@" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)*' | head -n 1)
    if ! printf '%s\n' "$minimum_version" "$actual_version" | sort --check=quiet --version-sort; then
        echo "./dev needs $tool_name $minimum_version or later on PATH;" \
            "'$*' reports ${actual_version:-no version}" >&2
        exit 1
    fi
}

require_java() {
    require_version Java 25 javac --version
    require_version Java 25 java --version
    require_version Maven 3.10 mvn --batch-mode --version
}

create_python_environment() {
    "python$python_version" -m venv .
    "$PYTHON" -m pip install --requirement "$requirements"
}

# Installs requirements.txt into the cache, and puts its programs, such as meson, first on PATH.
prepare_python() {
    require_version Python "$python_version" "python$python_version" --version
    run_cached "$python_environment" create_python_environment
    export PATH="$python_environment/bin:$PATH"
}
