# shellcheck shell=bash
declare_project mistral extra mistral

spawn_mistral() { spawn_worker mistral mistral mistral-server --server api,engine,periodic; }

prepare_mistral() { manage mistral mistral-db-manage upgrade head; }

bring_up_mistral() {
    once prepare_mistral
    run_project mistral
}
