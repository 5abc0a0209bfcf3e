# shellcheck shell=bash
# Horizon logs in through the relay, so its Orchestration pages show Stoker's stacks.
declare_project horizon horizon horizon

HORIZON_ENV=(DJANGO_SETTINGS_MODULE=lab_horizon "LAB_RELAY_URL=$LAB_RELAY_URL" "LAB_MEMCACHED=$LAB_MEMCACHED")

spawn_horizon() {
    spawn horizon "${HORIZON_ENV[@]}" gunicorn --config "$LAB_ETC/gunicorn.py" --name lab-horizon \
        --bind "127.0.0.1:$LAB_PORT_HORIZON" 'django.core.wsgi:get_wsgi_application()'
}

# Horizon finds a plug-in's pages only in its own package.
enable_heat_dashboard() {
    local packages
    packages=$(echo "$(venv_path horizon)"/lib/python*/site-packages)
    cp "$packages"/heat_dashboard/enabled/_16*.py "$packages/openstack_dashboard/local/enabled"
}

prepare_horizon() { in_venv horizon "${HORIZON_ENV[@]}" django-admin collectstatic --noinput --link; }

bring_up_horizon() {
    any_running heat-api || bring_up_heat
    any_running nova || bring_up_cloud
    bring_up_relay
    enable_heat_dashboard
    once prepare_horizon
    run_project horizon
}
