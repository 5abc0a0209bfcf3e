# shellcheck shell=bash
declare_project barbican extra barbican

spawn_barbican() { spawn_api barbican barbican lab_barbican 1 "LAB_PASTE_FILE=$LAB_EXTRA/etc/barbican/barbican-api-paste.ini"; }

bring_up_barbican() { run_project barbican; }
