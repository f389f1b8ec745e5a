"""What other libraries call envloom's options, for the hint of an error."""

from envloom.support.values import fold

_ELSEWHERE = {
    "reward_clip": "clip_reward clip_rewards clipped_reward reward_clipping clip_rew",
    "reward_scale": "scale_reward scale_rewards reward_scaling",
    "frame_skip": "action_repeat action_repeats repeat skip num_action_repeats frame_repeat",
    "frame_stack": "stack_num n_stack num_stack stack_size stack stack_frames num_stacked_frames "
    "n_frames history_length",
    "life_loss": "episodic_life episode_life terminal_on_life_loss terminate_on_life_loss "
    "zero_discount_on_life_loss done_on_life_loss",
    "sticky_actions": "repeat_action_probability action_repeat_probability sticky sticky_action",
    "noop_max": "noops max_noops max_noop max_random_noops noop_reset",
    "size": "screen_size image_size img_size img_height img_width obs_size resolution height width",
    "grayscale": "gray grey greyscale grayscale_obs gray_obs",
    "pixels": "from_pixels pixel_obs obs_type",
    "channel_order": "channels_first channel_first channels_last",
    "max_episode_steps": "max_steps episode_length max_episode_length horizon time_limit",
    "max_frames": "max_num_frames_per_episode max_episode_frames",
    "keywords": "env_kwargs kwargs make_kwargs",
    "wrappers": "wrapper_class wrapper env_wrapper",
    "record": "monitor_dir log_dir",
    "record_video": "capture_video",
    "name": "env_id id env_name env task task_id game",
    "workers": "num_threads num_workers n_workers threads num_processes num_procs",
    "num_envs": "n_envs env_num nenvs num_env batch_size",
}
_OWN_NAMES = {fold(other): own for own, others in _ELSEWHERE.items() for other in others.split()}


def own_name(option: str) -> str | None:
    return _OWN_NAMES.get(fold(option))
