<!-- Frictions are multiplied by those of what they touch: 1 for the floor, and 0.5 for a wall.
     The author's floor has 0.5, so the wheels and the skids here have half of the author's.
     PyBullet derives the inertias from the shapes, and ignores those written here. -->
<robot name="epuck">
  <link name="body">
    <contact><lateral_friction value="0.1"/></contact>
    <inertial><origin xyz="0 0 0.015"/><mass value="0.15"/><inertia ixx="9.79e-5" iyy="8.64e-5" izz="8.75e-5" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.025"/><geometry><cylinder radius="0.037" length="0.045"/></geometry></collision>
  </link>
  <link name="left_wheel">
    <inertial><mass value="0.005"/><inertia ixx="5.1e-7" iyy="1e-6" izz="5.1e-7" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin rpy="1.5707963 0 0"/><geometry><cylinder radius="0.019" length="0.005"/></geometry></collision>
  </link>
  <link name="right_wheel">
    <inertial><mass value="0.005"/><inertia ixx="5.1e-7" iyy="1e-6" izz="5.1e-7" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin rpy="1.5707963 0 0"/><geometry><cylinder radius="0.019" length="0.005"/></geometry></collision>
  </link>
  <link name="front_skid">
    <contact><lateral_friction value="0.025"/></contact>
    <inertial><mass value="0.001"/><inertia ixx="4e-9" iyy="4e-9" izz="4e-9" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.003"/></geometry></collision>
  </link>
  <link name="back_skid">
    <contact><lateral_friction value="0.025"/></contact>
    <inertial><mass value="0.001"/><inertia ixx="4e-9" iyy="4e-9" izz="4e-9" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><sphere radius="0.003"/></geometry></collision>
  </link>
  <joint name="left" type="continuous"><parent link="body"/><child link="left_wheel"/><origin xyz="0 0.026 0.02"/><axis xyz="0 1 0"/></joint>
  <joint name="right" type="continuous"><parent link="body"/><child link="right_wheel"/><origin xyz="0 -0.026 0.02"/><axis xyz="0 1 0"/></joint>
  <joint name="front" type="fixed"><parent link="body"/><child link="front_skid"/><origin xyz="0.025 0 0.0035"/></joint>
  <joint name="back" type="fixed"><parent link="body"/><child link="back_skid"/><origin xyz="-0.025 0 0.0035"/></joint>
</robot>
