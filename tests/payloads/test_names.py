"""With no rule, a measurement skipped and a counter smoothed are both faults. The lists are model-labelled."""

import pytest

from tests.payloads.harness import Rig

MEASUREMENTS = """
temperature Temp1 tempC humidity eCO2 NO pm2_5 uv_index air_quality tank_level flow_l_min l_per_min rain_rate_mm_h
rpm vibration_rms accel_x x total_power power_total total_act_power total_head current_l1 state_of_charge battery
position_error cycle_time TT101 AT101 PT-2001 FIC101.PV ch1 channel_2 port1 bearing_temp bearing_1 fluid humid
grid_import particle_count duty_cycle current_temperature energy_power counts_per_minute temp_5min relay_temp
alarm_panel_temp valve_open_pct ID_fan_speed mem_used_bytes pressure_drop température 温度
bypass_water_temp sec_return_temp compass_wind_speed
"""
OTHERS = """
id deviceId sensorID SerialNo mac fw_ver seq msgCount fCnt UptimeSec run_hours total energy_kwh EnergyTotal kWh
energy_today active_energy_import flow_total total_flow totalizer rain_mm dailyrainin odometer good_parts errorCode
machine_state op_mode alarm SetPoint TIC101.SP set_temp target_temp high_limit max_temp wind_gust battery_ok relay1
is_running timestamp created_at f_port batch_no linkquality free_heap rx_bytes power_outage_count color_temp E_Total
E_in FQ101 yieldtotal scrap io_time garage_door no_occupancy_since PassWord APIkey adminpasswd api_keys mot_de_passe
"""


@pytest.mark.parametrize(("names", "smoothed"), [(MEASUREMENTS, True), (OTHERS, False)])
def test_a_name_is_judged_alike_as_a_field_and_as_a_topic(names, smoothed):
    rig = Rig()
    for name in names.split():
        for topic, payload in (("a/b", {name: 12}), (f"a/{name}", "12"), (f"b/{name}", {"value": 12})):
            assert bool(rig.rows(topic, payload)) == smoothed, (topic, payload)


@pytest.mark.parametrize(
    ("topic", "smoothed"),
    [
        ("lab/channel/3", True),
        ("home/sensor", True),
        ("node/sensor/tank/state", True),
        ("home/temperature/state", True),
        ("N/00000000aa05/battery/512/System/MaxCellVoltage", True),
        ("N/00000000aa05/vebus/276/Ac/Out/L1/P", True),
        ("meter/energy/l1/value", False),
        ("node/sensor/total_daily_energy/state", False),
        ("node/number/bias/state", False),
        ("line/press/state", False),
        ("boiler/temperature/set", False),
        ("boiler/Commands/temperature", False),
        ("$SYS/broker/load/connections/1min", False),
        ("shellies/plug/relay/0", False),
        ("zigbee2mqtt/lamp/brightness", False),
        ("zigbee2mqtt/loft/temperature", True),
        ("rtl_433/pi/devices/Nexus-TH/1/22/channel", False),
        ("rtl_433/pi/devices/Nexus-TH/1/22/snr", False),
        ("garage/status/number:200", False),
        ("N/00000000aa05/grid/30/Ac/L1/Energy/Forward", False),
        ("N/00000000aa05/solarcharger/280/Yield/User", False),
        ("N/00000000aa05/settings/0/Settings/SystemSetup/AcInput1", False),
    ],
)
def test_a_topic_names_its_number(topic, smoothed):
    assert bool(Rig().rows(topic, {"value": 12} if topic.startswith("N/") else "12")) == smoothed


def test_a_fraction_shows_that_a_state_like_name_is_a_measurement():
    rig = Rig()
    assert [row.value for value in ("20", "20.5", "21") for row in rig.rows("tank/state", value)] == [20.5, 21]


def test_an_enclosing_field_can_decide():
    payload = {"config": {"temp": 1}, "COUNTER": {"C1": 2}, "ENERGY": {"Power": 3}, "counters": [4]}
    assert Rig().values("a", payload) == {"ENERGY.Power": 3}


def test_what_is_left_alone_is_told_once():
    rig = Rig()
    for total in range(5):
        rig.batch([("meter/total", str(total)), ("plug", {"power": 5, "energy": total, f"x{total}": 1})])
    told = {(notice.topic, notice.field, notice.count, notice.why[:9]) for notice in rig.notices.recent()}
    assert told == {("meter/total", "", 1, "a counter"), ("plug", "energy", 1, "a counter")}


def test_a_unit_can_show_that_a_value_is_a_counter():
    payloads = [{"value": 12.5, "unit": "kWh"}, [{"n": "mains", "u": "kWh", "v": 12.5}], {"value": 2, "unit": "kW"}]
    assert [row.value for row in Rig().batch(("a", payload) for payload in payloads)] == [2]


def test_a_radiator_valves_settings_are_left_alone():
    settings = "open_window_temperature deadzone_temperature external_temperature_input day_of_week position"
    payload = dict.fromkeys([*settings.split(), "local_temperature", "pi_heating_demand"], 5)
    assert list(Rig().values("zigbee2mqtt/valve", payload)) == ["local_temperature", "pi_heating_demand"]


def test_the_winds_direction_is_an_angle_however_it_is_nested():
    messages = [("a", {"wind": {"deg": 1, "speed": 1}}), ("roof/wind/direction", "1"), ("roof/wind_deg", "1")]
    assert [row.source.kind for row in Rig().batch(messages)] == ["angle", "measurement", "angle", "angle"]
