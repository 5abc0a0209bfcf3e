# shellcheck shell=bash
# The optional projects. Each file in extra/ declares one, and defines two functions:
#   spawn_PROJECT SERVICE   starts one of its services, whose names all begin with the project's
#   bring_up_PROJECT        prepares it, and starts it along with what it needs

EXTRA_PROJECTS=(barbican octavia swift designate gnocchi aodh mistral zaqar manila ironic)
OPTIONAL_SERVICES=()
declare -A VENV_OF SERVICES_OF

# declare_project PROJECT VENV SERVICE...
declare_project() {
    VENV_OF[$1]=$2
    SERVICES_OF[$1]=${*:3}
    OPTIONAL_SERVICES+=("${@:3}")
}

for part in "$LAB_SRC"/lib/extra/*.sh; do
    # shellcheck source=/dev/null
    source "$part"
done
ALL_SERVICES+=("${OPTIONAL_SERVICES[@]}")

# shellcheck disable=SC2086
run_project() { run_services ${SERVICES_OF[$1]}; }

running_projects() {
    local project
    for project in "${!SERVICES_OF[@]}"; do
        # shellcheck disable=SC2086
        if any_running ${SERVICES_OF[$project]}; then echo "$project"; fi
    done
}

bring_up_optional() {
    install_python_packages "${VENV_OF[$1]}"
    create_database "$1"
    seed service-user "$1"
    "bring_up_$1"
}

# A client takes a service in the catalog to be there, so only those that run are listed.
# shellcheck disable=SC2046
update_catalog() { seed optional-catalog $(running_projects); }
